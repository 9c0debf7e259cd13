package credentials

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/nudge"
	"github.com/sluice/sluice/internal/policy"
)

// retryEvery is for faults that pass with no change to the file, such as too
// many open files, or a certificate that is not valid yet.
const retryEvery = 5 * time.Second

// Watch reads each file again when it has changed, until ctx ends.
func (s *Set) Watch(ctx context.Context, log *slog.Logger) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for _, watched := range s.sources {
		for _, file := range watched.files {
			watchers.Go(func() { s.follow(ctx, log, watched, file) })
		}
	}
	nudge.Every(ctx.Done(), retryEvery, func() { s.reload(log, func(other *source) bool { return other.err != nil }) })
}

func (s *Set) follow(ctx context.Context, log *slog.Logger, watched *source, file string) {
	policy.Watch(ctx, file, func() error {
		s.reload(log, func(other *source) bool { return other == watched })
		return nil // Set.Watch retries what failed
	})
}

// Reload reads all files again, and reports whether what they hold is in force. If not, it logs why.
func (s *Set) Reload(log *slog.Logger) bool {
	s.problem.Store(new("")) // whoever asked is told again
	s.reload(log, func(*source) bool { return true })
	return s.Problem() == ""
}

func (s *Set) reload(log *slog.Logger, chosen func(*source) bool) {
	s.loading.Lock()
	defer s.loading.Unlock()
	oldTokens, oldCertificate := s.tokens.Load(), s.certificate.Load()
	var problems []string
	for _, source := range s.sources {
		if chosen(source) && !source.isPipe() {
			source.err = source.load()
		}
		if source.err != nil {
			problems = append(problems, source.err.Error())
		}
	}
	if err := s.useTokens(s.lastGood); err != nil {
		problems = append(problems, err.Error())
		s.useRolesThatFit()
	}
	if now := s.tokens.Load(); !reflect.DeepEqual(oldTokens, now) {
		log.Info("the tokens have changed", "caller", len(now.Caller), "viewer", len(now.Viewer), "admin", len(now.Admin))
	}
	if now := s.certificate.Load(); now != nil && !reflect.DeepEqual(oldCertificate.Certificate, now.Certificate) {
		log.Info("the certificate has changed")
	}
	problem := strings.Join(problems, "; ")
	if last := s.problem.Swap(&problem); problem != "" && problem != *last {
		log.Error("the last good tokens or certificate stay in force", "error", problem)
	}
}

// useRolesThatFit tries each role's tokens alone, so that a fault in one file
// cannot keep a token in force that another has revoked.
func (s *Set) useRolesThatFit() {
	for _, update := range []func(*access.Tokens){
		func(t *access.Tokens) { t.Caller = s.lastGood.Caller },
		func(t *access.Tokens) { t.Viewer = s.lastGood.Viewer },
		func(t *access.Tokens) { t.Admin = s.lastGood.Admin },
	} {
		tokens := s.InForce()
		update(&tokens)
		_ = s.useTokens(tokens) // the fault is reported already
	}
}

// isPipe tells a source such as <(vault read ...), which can be read only once.
func (s *source) isPipe() bool {
	for _, file := range s.files {
		if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return true
		}
	}
	return false
}
