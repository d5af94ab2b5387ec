package hive

import (
	"context"
	"errors"

	"github.com/aws/smithy-go"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store"
)

// isPermanent reports whether a failure is an answer that waiting would not change.
// After any other, a request may still be on its way, so nothing is undone.
func isPermanent(err error) bool {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errLeaseLost) {
		return false
	}
	if _, failed := errors.AsType[*athena.QueryError](err); failed || errors.Is(err, store.ErrRefused) || awsapi.Denied(err) {
		return true
	}
	_, fromCatalog := errors.AsType[catalogError](err)
	if _, sent := errors.AsType[*smithy.OperationError](err); fromCatalog && sent {
		return awsapi.Code(err) != "" && !(awsapi.Policy{}).IsErrorRetryable(err)
	}
	return fromCatalog && !(awsapi.Policy{}).IsErrorRetryable(err) || errors.Is(err, errDisturbed)
}

// catalogError marks a failure of a change to the catalog.
type catalogError struct{ error }

func (c catalogError) Unwrap() error { return c.error }
