// Package traced wraps a SQL driver in the way that tracing libraries do.
//
// It is a package of its own so that the names of its types say nothing of the
// database inside.
package traced

import (
	"context"
	"database/sql/driver"
)

// Connector returns a connector whose connections and transactions wrap those of d.
func Connector(d driver.Driver, dsn string) driver.Connector { return connector{d, dsn} }

type connector struct {
	driver driver.Driver
	dsn    string
}

func (c connector) Driver() driver.Driver { return c.driver }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	inner, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return &conn{inner}, nil
}

type conn struct{ driver.Conn }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	inner, err := c.Conn.(driver.ConnBeginTx).BeginTx(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &tx{inner}, nil
}

type tx struct{ inner driver.Tx }

func (t *tx) Commit() error   { return t.inner.Commit() }
func (t *tx) Rollback() error { return t.inner.Rollback() }
