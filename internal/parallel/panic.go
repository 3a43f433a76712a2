package parallel

import "fmt"

// PanicError is a recovered panic. It has no stack trace, so that the message is reproducible.
type PanicError struct {
	// Value is the argument of panic.
	Value any
}

func (e *PanicError) Error() string { return fmt.Sprintf("internal error (panic): %v", e.Value) }

// ErrorLocator is an item that has a location in the input.
type ErrorLocator interface {
	// LocateError returns err prefixed with the item's file and line, unless err has a location already.
	LocateError(err error) error
}

// NewPanicError converts a result of recover to an error. A panic that Each propagated keeps its location.
func NewPanicError(value any) error {
	if propagated, ok := value.(propagatedPanic); ok {
		return propagated.error
	}
	return &PanicError{Value: value}
}

// propagatedPanic carries a worker's panic to the goroutine that called Each.
type propagatedPanic struct{ error }

// callWithRecovery returns fn(item). A panic becomes an error, located at item if it is an ErrorLocator.
func callWithRecovery[T, R any](fn func(T) (R, error), item T) (result R, err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		err = NewPanicError(value)
		if locator, ok := any(item).(ErrorLocator); ok {
			err = locator.LocateError(err)
		}
	}()
	return fn(item)
}
