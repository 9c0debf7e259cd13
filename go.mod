module github.com/sluice/sluice

go 1.26.0

require (
	github.com/dustin/go-humanize v1.1.0
	github.com/go-faster/jx v1.2.0
)

require (
	github.com/go-faster/errors v0.7.1 // indirect
	github.com/segmentio/asm v1.2.1 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

tool github.com/sluice/sluice
