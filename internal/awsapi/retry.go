package awsapi

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
)

const (
	firstTransientWait = 100 * time.Millisecond
	maxTransientWait   = 20 * time.Second
)

// Policy is an SDK retryer with two budgets for each call: one for transient
// faults and one for throttling. It has no quota across calls, which would
// fail a large load after a short outage.
type Policy struct {
	// Retries is how often a call is repeated after transient faults.
	Retries int
	// ThrottleAttempts is how often a call may be throttled before it fails.
	ThrottleAttempts           int
	FirstWait, MaxWait, Jitter time.Duration
}

// Install makes p the only retry policy of clients made from config, and has
// their access errors name the IAM action.
func (p Policy) Install(config *aws.Config) {
	config.Retryer = func() aws.Retryer { return p }
	config.RetryMaxAttempts = 0
	config.APIOptions = append(slices.Clone(config.APIOptions), func(stack *middleware.Stack) error {
		// A config that comes from one client may be given to the next.
		if _, installed := stack.Initialize.Get(callMiddleware); installed {
			return nil
		}
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc(callMiddleware, call), middleware.After)
	})
}

// PolicyOf returns the policy that was installed in config.
func PolicyOf(config aws.Config) Policy {
	policy, _ := config.Retryer().(Policy)
	return policy
}

// Budget counts the failures of one step.
type Budget struct {
	transient, throttled int
	// spent is the error that the step ends with once a budget has run out.
	spent error
}

// Wait charges cause to the budget and sleeps until the next attempt is due.
// It returns the step's error if there is to be none.
func (p Policy) Wait(ctx context.Context, budget *Budget, cause error, throttled bool) error {
	var wait time.Duration
	if throttled {
		budget.throttled++
		if budget.throttled >= p.ThrottleAttempts {
			budget.spent = fmt.Errorf("%w (still throttled at attempt %d: try later, or raise --throttle-attempts)", cause, budget.throttled)
			return budget.spent
		}
		wait = p.throttleWait(budget.throttled)
	} else {
		budget.transient++
		if budget.transient > p.Retries {
			budget.spent = fmt.Errorf("%w (gave up at attempt %d; see --max-retries)", cause, budget.transient)
			return budget.spent
		}
		longest := doubled(firstTransientWait, maxTransientWait, budget.transient)
		wait = longest/2 + rand.N(longest/2)
	}
	return Sleep(ctx, wait)
}

func (p Policy) throttleWait(failures int) time.Duration {
	return doubled(p.FirstWait, p.MaxWait, failures) + rand.N(p.Jitter+1)
}

func doubled(wait, limit time.Duration, failures int) time.Duration {
	for ; failures > 1 && wait < limit; failures-- {
		wait += min(wait, limit-wait)
	}
	return min(wait, limit)
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// TransientCode reports whether a Glue or Athena error code stands for a
// transient fault. Glue sends some of them with status 400, or inside a 200.
func TransientCode(code string) bool {
	return code == "InternalServiceException" || code == "InternalServerException" ||
		code == "InternalFailure" || code == "OperationTimeoutException"
}

// IsErrorRetryable implements aws.Retryer.
func (Policy) IsErrorRetryable(err error) bool {
	return Throttled(err) || TransientCode(Code(err)) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// MaxAttempts implements aws.Retryer. The budgets end a call before it does.
func (p Policy) MaxAttempts() int { return p.Retries + p.ThrottleAttempts + 1 }

// GetRetryToken implements aws.Retryer. It does the waiting, because it is the
// only method that is given the call's context, and so its budget.
func (p Policy) GetRetryToken(ctx context.Context, cause error) (func(error) error, error) {
	budget, ok := ctx.Value(budgetKey{}).(*Budget)
	if !ok {
		budget = new(Budget)
	}
	return p.GetInitialToken(), p.Wait(ctx, budget, cause, Throttled(cause))
}

// RetryDelay implements aws.Retryer.
func (Policy) RetryDelay(int, error) (time.Duration, error) { return 0, nil }

// GetInitialToken implements aws.Retryer.
func (Policy) GetInitialToken() func(error) error {
	return func(error) error { return nil }
}

type budgetKey struct{}

const callMiddleware = "athenaload.Call"

// call surrounds all the attempts of one call. It gives them one budget, and adds the remedy to their error.
func call(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	var budget Budget
	out, metadata, err := next.HandleInitialize(context.WithValue(ctx, budgetKey{}, &budget), in)
	if budget.spent != nil {
		err = budget.spent
	}
	if unreachable(err) {
		err = fmt.Errorf("%w; check the network, --region, and --endpoint-url or AWS_ENDPOINT_URL", err)
	} else if unrecognised(err) {
		err = fmt.Errorf("%w; check the credentials: the AWS_* variables, or --profile", err)
	} else if Denied(err) {
		if needed := action(awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)); needed != "" {
			err = ExplainDenial(err, needed)
		}
	}
	return out, metadata, err
}
