//go:build aws

package smoke

import (
	"os"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestOnAWS(t *testing.T) {
	bucket := os.Getenv("SMOKE_BUCKET")
	if bucket == "" {
		t.Fatal("set SMOKE_BUCKET to the name of a bucket that the test may write to")
	}
	smoke(t, bucket, os.Getenv("SMOKE_WORKGROUP"), loader.Register(os.Getenv("SMOKE_REGISTER")))
}
