//go:build engine

package storetest_test

import (
	"testing"

	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/s3store"
)

func TestMinIO(t *testing.T) {
	storetest.Run(t, storetest.Subject{
		New: func(t *testing.T) func(string) store.Store {
			r := rig.New(t)
			return onS3(t, r.AWS, "s3://"+r.Bucket+"/"+r.Prefix, s3store.Options{})
		},
		IgnoresDeleteVersion: true,
		VersionMatchesAbsent: true,
	})
}
