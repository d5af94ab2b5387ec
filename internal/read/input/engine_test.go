//go:build engine

package input

import (
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/dev/rig"
)

func TestRealObjects(t *testing.T) {
	servers := rig.New(t)
	options := Options{S3: func() (*s3.Client, error) { return servers.S3, nil }}
	big, small := numbered(0, 60_000), numbered(0, 10)
	for key, text := range map[string]string{
		"logs/a é+%20.json": big, "logs/b.gz": gzipped(small), "logs/empty": "", "logs/_SUCCESS": "x", "logs_old/c": "x",
	} {
		servers.Put(t, key, []byte(text))
	}
	for _, arg := range []string{"logs", "logs/*"} {
		sources := must(find(t.Context(), "s3://"+servers.Bucket+"/"+servers.Prefix+arg, options.S3))
		ranges := slices.Concat(must(split(t.Context(), sources, 3, options))...)
		if len(ranges) != 5 || must(readText(newReader(t, options, ranges...))) != big+small {
			t.Errorf("%s: the text of %d ranges differs", arg, len(ranges))
		}
	}

	pinned := must(find(t.Context(), servers.Location("logs")+"b.gz", options.S3))
	servers.Put(t, "logs/b.gz", []byte(big))
	if _, err := readText(newReader(t, options, pinned...)); !errors.Is(err, errChanged) {
		t.Errorf("a replaced object: %v", err)
	}
}
