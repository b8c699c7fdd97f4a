package meaning

import (
	"reflect"
	"strconv"

	"github.com/robustretry/retry/internal/clienterr"
	"github.com/robustretry/retry/internal/sqlerr"
)

// A naming is a way in which an error can name a failure. The higher one wins, and among
// equals the first.
type naming uint8

const (
	unnamed naming = iota
	byType
	bySQLCode
	byGRPCCode
	byStatus
	byMethod
)

type selfNamed interface{ ErrorType() string }

func (m *Meaning) name(err error, how naming, grpcCode uint8) {
	if how > m.naming {
		m.Namer, m.naming, m.grpcCode = err, how, grpcCode
	}
}

// Name returns a short name for the failure, fit to label a metric.
func (m *Meaning) Name() string {
	switch m.naming {
	case byMethod:
		return m.Namer.(selfNamed).ErrorType()
	case byStatus:
		return strconv.Itoa(int(m.Status))
	case byGRPCCode:
		return clienterr.Code(m.grpcCode).String()
	case bySQLCode:
		return sqlerr.Code(m.Namer)
	case byType:
		return reflect.TypeOf(m.Namer).String()
	}
	return "_OTHER"
}
