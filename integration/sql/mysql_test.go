//go:build servers && unix

package sql_test

import (
	"cmp"
	"database/sql"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/sandbox"
)

// A mysqlServer is MySQL or MariaDB, with a database "test" that the user "app" owns.
type mysqlServer struct {
	*sandbox.Box
	program string
	flags   []string
	stop    func()
	root    *sql.DB
}

func newMySQL(t *testing.T) *mysqlServer {
	// Not by its name alone, which may be a link to MariaDB.
	s := &mysqlServer{Box: sandbox.New(t), program: cmp.Or(os.Getenv("RETRY_MYSQLD"), "/opt/retry-mysql/bin/mysqld")}
	s.flags = []string{"--mysqlx=off", "--skip-log-bin", "--performance-schema=off"}
	s.Run(s.program, "--no-defaults", "--datadir="+s.Dir+"/data", "--tmpdir="+s.Dir, "--initialize-insecure")
	s.setUp()
	return s
}

func newMariaDB(t *testing.T) *mysqlServer {
	s := &mysqlServer{Box: sandbox.New(t), program: "mariadbd"}
	s.Run("mariadb-install-db", "--no-defaults", "--datadir="+s.Dir+"/data", "--tmpdir="+s.Dir, "--skip-test-db", "--auth-root-authentication-method=normal")
	s.setUp()
	return s
}

func (s *mysqlServer) setUp() {
	s.serve()
	s.root = openSQL(s.T, "mysql", "root@unix("+s.Dir+"/socket)/")
	inTx(s.root, nil).exec(s.T, "CREATE DATABASE test", "CREATE USER app", "GRANT ALL ON test.* TO app")
}

func (s *mysqlServer) serve() {
	flags := []string{
		"--no-defaults", "--datadir=" + s.Dir + "/data", "--tmpdir=" + s.Dir, "--socket=" + s.Dir + "/socket",
		"--bind-address=127.0.0.1", "--port=" + s.Port, "--innodb-flush-log-at-trx-commit=0", "--secure-file-priv=" + s.Dir,
	}
	s.stop = s.Start(syscall.SIGTERM, s.program, append(flags, s.flags...)...)
}

// admin runs statements as root, outside any transaction.
func (s *mysqlServer) admin(t *testing.T, queries ...string) {
	t.Helper()
	for _, query := range queries {
		_, err := s.root.ExecContext(kit.Context(t), query)
		kit.Check(t, err)
	}
}

func (s *mysqlServer) open(t *testing.T, user, options string) *sql.DB {
	return openSQL(t, "mysql", user+"@tcp("+s.Addr()+")/test"+options)
}

func TestMySQLAndMariaDBServers(t *testing.T) {
	kit.Check(t, mysql.SetLogger(&mysql.NopLogger{}))
	my, maria := newMySQL(t), newMariaDB(t)

	t.Run("MySQL", func(t *testing.T) {
		dial := func(t *testing.T, addr string) database { return viaSQL(t, "mysql", "app@tcp("+addr+")/test") }
		testDriver(t, dial, my.Addr(), "DO SLEEP(2)")
		testClosedWhileIdle(t, my)
		testMySQLFailover(t, my, maria)
		testMySQLSavepoints(t, my)
		testMySQLFaults(t, my)
	})
	t.Run("MariaDB", func(t *testing.T) {
		testMySQLFailover(t, maria, my)
		testMySQLSavepoints(t, maria)
		testMySQLFaults(t, maria)
		t.Run("its 4031 is another error", func(t *testing.T) {
			const trigger = "CREATE TRIGGER a BEFORE INSERT ON ledger FOR EACH ROW FOLLOWS nothing SET @x = 1"
			inTx(maria.open(t, "app", ""), nil).try(t, nil, statements(trigger)).wantOneRun("4031")
		})
	})
}

func testClosedWhileIdle(t *testing.T, s *mysqlServer) {
	direct := inTx(s.open(t, "app", ""), nil)
	idle := func() { time.Sleep(2 * time.Second) }
	t.Run("closed while idle in the pool", func(t *testing.T) {
		db := inTx(s.open(t, "app", "?wait_timeout=1&checkConnLiveness=false"), nil)
		db.newLedger(t)
		idle()
		db.try(t, nil, statements(record(1))).wantRerun("4031")
		direct.wantRows(t, 1)
	})
	t.Run("closed while idle before COMMIT", func(t *testing.T) {
		inTx(s.open(t, "app", "?wait_timeout=1"), nil).try(t, nil, interrupted(idle)).wantUnknown("4031")
	})
}

// testMySQLFailover demotes old in favour of next.
func testMySQLFailover(t *testing.T, old, next *mysqlServer) {
	onOld, onNext := inTx(old.open(t, "app", ""), nil), inTx(next.open(t, "app", ""), nil)
	prepare := func(t *testing.T) (db *sql.DB, failOver func()) {
		onOld.newLedger(t)
		onNext.newLedger(t)
		addr, move := movingAddress(t, old.Addr(), next.Addr())
		db = openSQL(t, "mysql", "app@tcp("+addr+")/test")
		fillPool(t, db)
		t.Cleanup(func() { old.admin(t, "SET GLOBAL read_only = OFF") })
		return db, func() {
			old.admin(t, "SET GLOBAL read_only = ON")
			move()
		}
	}
	wantMoved := func(t *testing.T, r trial) {
		r.wantRerun("1290")
		kit.Want(t, "reruns", len(r.rerun), 1)
		onOld.wantRows(t, 0)
		onNext.wantRows(t, 1)
	}
	t.Run("pooled sessions are read-only", func(t *testing.T) {
		db, failOver := prepare(t)
		failOver()
		wantMoved(t, inTx(db, nil).try(t, nil, statements(record(1))))
	})
	t.Run("so are those of a sqlx.DB", func(t *testing.T) {
		db, failOver := prepare(t)
		failOver()
		wantMoved(t, inTx(sqlx.NewDb(db, "mysql"), nil).try(t, nil, statements(record(1))))
	})
	t.Run("the server of a sqlx.DB turns read-only before COMMIT", func(t *testing.T) {
		db, failOver := prepare(t)
		wantMoved(t, inTx(sqlx.NewDb(db, "mysql"), nil).try(t, nil, interrupted(failOver)))
	})
	t.Run("the server turns read-only before COMMIT", func(t *testing.T) {
		db, failOver := prepare(t)
		wantMoved(t, inTx(db, nil).try(t, nil, interrupted(failOver)))
	})
	t.Run("a Conn has no transaction left after that", func(t *testing.T) {
		db, failOver := prepare(t)
		conn := kit.Must(db.Conn(kit.Context(t)))
		defer conn.Close()
		inTx(conn, nil).try(t, nil, interrupted(failOver)).wantOneRun("1290")
		old.admin(t, "SET GLOBAL read_only = OFF")
		kit.Must(conn.ExecContext(kit.Context(t), record(2)))
		kit.Want(t, "the sum of the rows", onOld.number(t, "SELECT SUM(id) FROM ledger"), 2)
	})
	t.Run("a session is set to be read-only", func(t *testing.T) {
		db := old.open(t, "app", "")
		kit.Must(db.ExecContext(kit.Context(t), "SET SESSION TRANSACTION READ ONLY"))
		inTx(db, nil).try(t, nil, statements(record(1))).wantRerun("1792")
	})
	t.Run("the caller asked for read-only", func(t *testing.T) {
		inTx(old.open(t, "app", ""), &sql.TxOptions{ReadOnly: true}).try(t, nil, statements(record(1))).wantOneRun("1792")
	})
	t.Run("another 1290", func(t *testing.T) {
		inTx(old.root, nil).try(t, nil, statements("SELECT 1 INTO OUTFILE '"+next.Dir+"/out'")).wantOneRun("1290")
	})
}

func testMySQLFaults(t *testing.T, s *mysqlServer) {
	t.Run("an account's connection limit", func(t *testing.T) {
		s.admin(t, "CREATE USER single WITH MAX_USER_CONNECTIONS 1", "GRANT ALL ON test.* TO single")
		holder := s.open(t, "single", "")
		kit.Check(t, holder.PingContext(kit.Context(t)))
		r := inTx(s.open(t, "single", ""), nil).try(t, func() { _ = holder.Close() }, statements("DO 1"))
		r.wantRerun("1226")
		r.wantOverloaded()
	})
	for user, quota := range map[string]string{"queries": "MAX_QUERIES_PER_HOUR", "updates": "MAX_UPDATES_PER_HOUR", "logins": "MAX_CONNECTIONS_PER_HOUR"} {
		t.Run(quota, func(t *testing.T) {
			s.admin(t, "CREATE USER "+user+" WITH "+quota+" 1", "GRANT ALL ON test.* TO "+user)
			kit.Must(s.open(t, user, "").ExecContext(kit.Context(t), record(1)))
			inTx(s.open(t, user, ""), nil).try(t, nil, statements(record(1))).wantOneRun("1226")
		})
	}
	t.Run("a table is rebuilt under a snapshot", func(t *testing.T) {
		s.admin(t, "CREATE TABLE test.rebuilt (id INT)", "INSERT INTO test.rebuilt VALUES (1)")
		rebuild := sync.OnceFunc(func() { s.admin(t, "ALTER TABLE test.rebuilt MODIFY id BIGINT") })
		inTx(s.open(t, "app", ""), nil).try(t, nil, func(s session) error {
			kit.Check(t, s.scan("SELECT COUNT(*) FROM ledger", new(int)))
			rebuild()
			return s.scan("SELECT id FROM rebuilt", new(int))
		}).wantRerun("1412")
	})
	t.Run("stopped, on a Unix socket", func(t *testing.T) {
		s.stop()
		start := sync.OnceFunc(s.serve)
		defer start()
		viaSQL(t, "mysql", "app@unix("+s.Dir+"/socket)/test").try(t, start, statements("DO 1")).wantRerun("no such file")
	})
}
