package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/athenaload/athenaload/internal/awsapi"
)

const parallelBatches = 4

// inBatches returns only when no request is in flight, even after an error: a
// cancelled one could still land after its caller had begun to undo the load.
func (c *Catalog) inBatches(ctx context.Context, partitions []Partition, size int, send func(context.Context, *string, []Partition) error) error {
	id, err := c.client.CatalogID(ctx)
	if err != nil {
		return err
	}
	group, unfailed := errgroup.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for batch := range slices.Chunk(partitions, size) {
		group.Go(func() error {
			if err := unfailed.Err(); err != nil {
				return err
			}
			return send(ctx, id, batch)
		})
	}
	return group.Wait()
}

// sendWithRetries sends a batch, and again those items that failed for a passing reason.
// It returns the items that failed with the harmless code.
func (c *Catalog) sendWithRetries(ctx context.Context, batch []Partition, action, harmless string, send func([]Partition) ([]types.PartitionError, error)) ([]Partition, error) {
	var unchanged []Partition
	var budget awsapi.Budget
	for len(batch) > 0 {
		failures, err := send(batch)
		if err != nil {
			return nil, err
		}
		var again []Partition
		var cause error
		for _, failure := range failures {
			detail := cmp.Or(failure.ErrorDetail, &types.ErrorDetail{})
			code := aws.ToString(detail.ErrorCode)
			err := fmt.Errorf("partition %q: %w", failure.PartitionValues,
				&smithy.GenericAPIError{Code: code, Message: aws.ToString(detail.ErrorMessage)})
			at := slices.IndexFunc(batch, func(p Partition) bool { return slices.Equal(p.Values, failure.PartitionValues) })
			switch {
			case awsapi.Denied(err):
				return nil, awsapi.ExplainDenial(err, action)
			case at < 0 || code == "":
				return nil, err
			case code == harmless:
				unchanged = append(unchanged, batch[at])
			case awsapi.ThrottleCode(code) || awsapi.TransientCode(code) || code == "ConcurrentModificationException":
				again, cause = append(again, batch[at]), err
			default:
				return nil, err
			}
		}
		if cause != nil {
			// While items get through, the batch is bound to end.
			if len(again) < len(batch) {
				budget = awsapi.Budget{}
			}
			if err := c.policy.Wait(ctx, &budget, cause, awsapi.Throttled(cause)); err != nil {
				return nil, err
			}
		}
		batch = again
	}
	return unchanged, nil
}

// identity is equal for equal lists only, whatever their values hold.
func identity(values []string) string { return fmt.Sprintf("%q", values) }
