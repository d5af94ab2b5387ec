//go:build engine

package storetest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/athenaload/athenaload/internal/dev/rig"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/s3store"
)

// A process that is killed hangs up in the middle of its completions.
func TestMinIOKeepsAnUploadWhoseCompletionWasCutOff(t *testing.T) {
	r := rig.New(t)
	s := onS3(t, r.AWS, "s3://"+r.Bucket+"/"+r.Prefix, s3store.Options{})("table")
	for i := range 200 {
		w, err := s.Stage(t.Context(), fmt.Sprint(i), nil)
		if err != nil {
			t.Fatal(err)
		}
		staged, err := w.Finish()
		if err != nil {
			t.Fatal(err)
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
		_ = s.Complete(brief, staged, store.Condition{})
		cancel()
		again := s.Complete(t.Context(), staged, store.Condition{})
		if ours, err := s.Owns(t.Context(), staged); !ours {
			t.Errorf("upload %d is lost: %v, %v", i, again, err)
		}
	}
}
