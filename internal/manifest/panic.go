package manifest

import (
	"errors"

	"github.com/tenantgate/tenantgate/internal/parallel"
)

// RecoverPanic stops a panic and stores it in *err as an error at o. Call it directly with defer.
func (o Origin) RecoverPanic(err *error) {
	if value := recover(); value != nil {
		*err = o.LocateError(parallel.NewPanicError(value))
	}
}

// LocateError returns err prefixed with o's file and line, unless err has a location already.
func (o Origin) LocateError(err error) error {
	if _, located := errors.AsType[*Error](err); located {
		return err
	}
	return &Error{Origin: o, Err: err}
}

// LocateError implements parallel.ErrorLocator.
func (o *Object) LocateError(err error) error { return o.Origin.LocateError(err) }

// LocateError implements parallel.ErrorLocator.
func (p *Pending) LocateError(err error) error { return p.source.LocateError(err) }

// LocateError implements parallel.ErrorLocator.
func (s *documentSource) LocateError(err error) error {
	return s.newOrigin(s.firstLine).LocateError(err)
}
