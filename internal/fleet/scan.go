package fleet

import (
	"context"
	"slices"

	"github.com/valkey-io/valkey-go"
)

// scan visits, a page at a time, the keys that match a pattern after the
// prefix. It may visit a key twice.
func (c *conn) scan(ctx context.Context, pattern string, visit func(keys []string) error) error {
	before, err := c.findMasters(ctx)
	if err == nil {
		err = c.scanMasters(ctx, before, pattern, visit)
	}
	if err != nil || !c.cluster {
		return err
	}
	// Meanwhile a key may have moved to a master whose scan was over.
	after, err := c.findMasters(ctx)
	if err != nil {
		return err
	}
	gainers := slices.DeleteFunc(after, func(m *master) bool { return !m.gainedKeysSince(before.at(m.address)) })
	return c.scanMasters(ctx, gainers, pattern, visit)
}

const pageSize = 500

func (c *conn) scanPage(ctx context.Context, m *master, pattern string, cursor uint64, size int64) (valkey.ScanEntry, error) {
	page, err := ask(ctx, m, m.B().Scan().Cursor(cursor).Match(c.prefix+pattern).Count(size).Build()).AsScanEntry()
	return page, c.unavailable(err)
}

func (c *conn) scanMasters(ctx context.Context, all masters, pattern string, visit func(keys []string) error) error {
	for _, m := range all {
		var page valkey.ScanEntry
		for more := true; more; more = page.Cursor != 0 {
			var err error
			page, err = c.scanPage(ctx, m, pattern, page.Cursor, pageSize)
			if err != nil {
				return err
			}
			if err := visit(page.Elements); err != nil {
				return err
			}
		}
	}
	return nil
}
