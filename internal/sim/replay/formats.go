package replay

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/access"
)

// A format describes one kind of recording.
type format struct {
	name string
	// A log of text has templates, which are tried in turn.
	templates []template
	// A log of JSON has a signature: the fields that each of its requests has.
	signature []origin
	// logger, if set, is how the field of that name starts in a request's line.
	logger string
	// chatter matches the other messages that the program writes to the same file as text.
	chatter *regexp.Regexp
	// origins tell where the format has what replay knows by another name, or in another form.
	origins origins
	// durationUnit is that of its duration.
	durationUnit time.Duration
	// isLog is set for the log of a web server, where - stands for no value.
	isLog bool
	// toTheSecond is set if its times have no fraction.
	toTheSecond bool
}

type origins map[string]origin

// An origin is the first of some fields that a line has, and how to turn that into a live request's value.
type origin struct {
	paths []string
	clean func(string) string
}

func at(paths ...string) origin { return origin{paths: paths} }

func (o origin) through(clean func(string) string) origin { return origin{o.paths, clean} }

func (o origin) find(fs fields) fields {
	for _, path := range o.paths {
		if found := fs.find(path); found != nil {
			return found
		}
	}
	return nil
}

// The formats that only their syntax describes.
var (
	events    = &format{name: "JSON Lines"}
	otherJSON = &format{name: "JSON"}
	table     = &format{name: "CSV"}
)

const (
	combined = `$client - $user [$time] "$request" $status $bytes "$referer" "$user_agent"`
	common   = ` $user [$time] "$request" $status $bytes| "$referer" "$user_agent"| "$forwarded_for"`
	haproxy  = `$peer [$time] $frontend $backend/$server `
	envoy    = `[$time] "$request" $status $flags `
	envoyEnd = `$bytes_received $bytes $duration $_ "$forwarded_for" "$user_agent" "$request_id" "$authority" "$upstream"`
)

// Traefik's and nginx's own messages start with a date, and those of Kubernetes with a level and a date.
var (
	datedChatter = regexp.MustCompile(`^(\x1b\[\d+m|time="|\[)?\d{4}[-/]\d\d[-/]\d\d[ T][\d:.]+(Z|[+-][\d:]+)?(\]\[|\x1b|"?\s+(\x1b|\[?[a-zA-Z]+[\]=\s]))|^[IWEF]\d{4} `)
	ingressStart = `|^(-+$|NGINX Ingress controller|(Release|Build|Repository|nginx version):)`
)

var (
	requestMethod = at("request").through(func(request string) string { return access.Method(word(request, 0)) })
	requestPath   = at("request").through(func(request string) string { return access.Path(unescaped(word(request, 1))) })
	nginxOrigins  = origins{"method": requestMethod, "path": requestPath, "host": at("vhost").through(access.Host)}
	peerAddress   = at("peer").through(withoutPort)
	envoyPath     = at("request").through(func(request string) string { return access.Path(word(request, 1)) })
	envoyHost     = at("authority").through(access.Host)
	caddyClient   = at("request.client_ip", "request.remote_ip", "request.remote_addr")
	w3cOrigins    = origins{
		"end_time": at("date+time"), "duration": at("time-taken"), "client": at("c-ip"), "user": at("cs-username"),
		"method": at("cs-method").through(access.Method), "path": at("cs-uri-stem").through(access.Path), "host": at("cs-host", "cs(Host)").through(access.Host),
		"status": at("sc-status"), "bytes": at("sc-bytes"), "referer": at("cs(Referer)"), "forwarded_for": at("X-Forwarded-For", "cs(X-Forwarded-For)"),
		"user_agent": at("cs(User-Agent)").through(strings.NewReplacer("+", " ").Replace),
	}
)

// IIS gives time-taken in milliseconds, and the W3C's draft in seconds, so a log that names no server has no unit.
var (
	iis = &format{name: "IIS log", origins: w3cOrigins, durationUnit: time.Millisecond, isLog: true, toTheSecond: true}
	w3c = &format{name: "W3C log", origins: w3cOrigins, isLog: true, toTheSecond: true}
)

// logs has each format ahead of any that would also match its lines.
var logs = []*format{{
	name:      "ingress-nginx log",
	templates: escaped(strings.Replace(combined, "$time", "$end_time", 1) + ` $bytes_received $duration [$upstream]`),
	chatter:   regexp.MustCompile(datedChatter.String() + ingressStart),
	origins:   nginxOrigins, durationUnit: time.Second, isLog: true, toTheSecond: true,
}, {
	name:      "Traefik log",
	templates: verbatim(combined+` $_ "$router" "$server" ${duration}ms`, combined+` $_ $_ $_ ${duration}ms`),
	chatter:   datedChatter,
	origins:   nginxOrigins, durationUnit: time.Millisecond, isLog: true, toTheSecond: true,
}, {
	name:      "access log",
	templates: escaped(`$client -`+common, `$vhost $client -`+common, `$client $ident`+common),
	origins:   nginxOrigins, isLog: true,
}, {
	name: "HAProxy log",
	templates: verbatim(
		haproxy+`$_/$_/$_/$_/$duration $status $bytes $_ $_ $_ $_ $_ $captures"$request`, // a long request is cut short
		haproxy+`$_/$_/$duration $bytes $_ $_ $_`),
	chatter:      regexp.MustCompile(`\[(NOTICE|WARNING|ALERT)\]|(^|: )(Proxy|Server|Stopping|Health check|[Bb]ackend) |SSL handshake failure|systemd\[`),
	origins:      origins{"client": peerAddress, "method": requestMethod, "path": at("request").through(haproxyPath)},
	durationUnit: time.Millisecond, isLog: true,
}, {
	name:         "Envoy log",
	templates:    verbatim(envoy + envoyEnd),
	chatter:      datedChatter,
	origins:      origins{"client": at("forwarded_for"), "method": requestMethod, "path": envoyPath, "host": envoyHost},
	durationUnit: time.Millisecond, isLog: true,
}, {
	name:         "Istio log",
	templates:    verbatim(envoy + `$_ $_ "$_" ` + envoyEnd + ` $cluster $_ $_ $client`),
	chatter:      datedChatter,
	origins:      origins{"method": requestMethod, "path": envoyPath, "host": envoyHost},
	durationUnit: time.Millisecond, isLog: true,
}, {
	name: "AWS load balancer log",
	templates: escaped(`$type $end_time $balancer $peer $target $_ $_ $_ $status $_ $bytes_received $bytes "$request" "$user_agent" ` +
		`$_ $_ $target_group "$_" "$_" "$_" $_ $time "$_"`),
	origins: origins{"client": peerAddress, "method": requestMethod, "path": requestPath, "host": at("request").through(hostOfURL)},
	isLog:   true,
}, {
	name:      "Caddy log",
	signature: []origin{at("ts"), caddyClient},
	logger:    "http.log.access", // a request that fails is in the error log too
	origins: origins{
		"end_time": at("ts"), "client": caddyClient, "user": at("user_id"),
		"method": at("request.method").through(access.Method), "path": at("request.uri").through(access.Path), "host": at("request.host").through(access.Host),
		"bytes": at("size"), "bytes_received": at("bytes_read"), "referer": at("request.headers.Referer.0"),
		"user_agent": at("request.headers.User-Agent.0"), "forwarded_for": at("request.headers.X-Forwarded-For.last"),
	},
	durationUnit: time.Second, isLog: true,
}, {
	name:      "Traefik JSON log",
	signature: []origin{at("ClientHost"), at("StartUTC", "StartLocal")},
	chatter:   datedChatter,
	origins: origins{
		"time": at("StartUTC", "StartLocal"), "duration": at("Duration"), "client": at("ClientHost"), "user": at("ClientUsername"),
		"method": at("RequestMethod").through(access.Method), "path": at("RequestPath").through(access.Path), "host": at("RequestHost").through(access.Host),
		"status": at("DownstreamStatus"), "bytes": at("DownstreamContentSize"), "bytes_received": at("RequestContentSize"),
		"referer": at("request_Referer"), "user_agent": at("request_User-Agent"), "forwarded_for": at("request_X-Forwarded-For"),
	},
	durationUnit: time.Nanosecond, isLog: true,
}}

// isChatter reports whether a line that is no request of this log is another message of its program.
// A request that is broken, or in another format, must not pass for one. It overwrites fs.
func (f *format) isChatter(line string, fs *fields) bool {
	if splitJSONLine(line, fs) == nil {
		hasMessages := f.chatter != nil || f.logger != ""
		return hasMessages && at("level", "logger").find(*fs) != nil && !jsonFormat(*fs).isLog
	}
	return f.chatter != nil && f.chatter.MatchString(line)
}

// isRequest reports whether a line of JSON tells of a request, and is not another message.
func (f *format) isRequest(fs fields) bool {
	if f.logger != "" {
		if logger := fs.find("logger"); logger != nil {
			return strings.HasPrefix(logger.text(), f.logger)
		}
	}
	return !slices.ContainsFunc(f.signature, func(o origin) bool { return o.find(fs) == nil })
}
