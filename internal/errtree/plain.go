package errtree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"reflect"
	"syscall"
)

var (
	newType      = reflect.TypeOf(errors.New(""))
	errorfType   = reflect.TypeOf(fmt.Errorf("%w", io.EOF))
	deadlineType = reflect.TypeOf(context.DeadlineExceeded)
)

// Plain returns the error at the bottom of err, if err is made of nothing but
// fmt.Errorf and package net's wrappers, around errors.New, an Errno or
// context.DeadlineExceeded. Otherwise it returns nil. Such errors are the commonest,
// and knowing that they hold nothing else saves several walks on each retry.
func Plain(err error) error {
	for range rememberAfter {
		switch e := err.(type) {
		case syscall.Errno:
			return err
		case *net.OpError:
			err = orZero(e).Err
		case *os.SyscallError:
			err = orZero(e).Err
		case *url.Error:
			err = orZero(e).Err
		default:
			switch reflect.TypeOf(err) {
			case newType, deadlineType:
				return err
			case errorfType:
				err = errors.Unwrap(err)
			default:
				return nil
			}
		}
	}
	return nil
}

func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

// Peel returns err without the fmt.Errorf wrappers around it, which say nothing.
func Peel(err error) error {
	for reflect.TypeOf(err) == errorfType && errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
