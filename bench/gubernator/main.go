// Command gubernator runs a lone gubernator node for the benchmark. Its own
// command would look for peers and set up tracing, which only slow it down here.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/gubernator-io/gubernator/v2"
	"github.com/sirupsen/logrus"
)

func main() {
	httpAddr := flag.String("http", "127.0.0.1:0", "address of the HTTP API")
	grpcAddr := flag.String("grpc", "127.0.0.1:0", "address of the gRPC API, which the HTTP API calls")
	keys := flag.Int("keys", 50_000, "keys to hold before any is evicted")
	flag.Parse()
	logrus.SetLevel(logrus.ErrorLevel)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	daemon, err := gubernator.SpawnDaemon(ctx, gubernator.DaemonConfig{
		HTTPListenAddress: *httpAddr,
		GRPCListenAddress: *grpcAddr,
		AdvertiseAddress:  *grpcAddr,
		PeerDiscoveryType: "none",
		CacheSize:         *keys,
	})
	if err != nil {
		log.Fatal(err)
	}
	daemon.SetPeers([]gubernator.PeerInfo{{GRPCAddress: *grpcAddr}})
	<-ctx.Done()
}
