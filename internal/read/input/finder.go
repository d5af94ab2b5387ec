package input

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Finder turns the inputs that one load names into sources.
type Finder struct {
	// S3 is called only if an input is on S3.
	S3 func() (*s3.Client, error)
	// Warnings names what the scans so far have left out.
	Warnings []string
}

// Find returns the sources that arg names, sorted.
func (f *Finder) Find(ctx context.Context, arg string) ([]Source, error) {
	return Expand(ctx, arg, f.S3)
}
