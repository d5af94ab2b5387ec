package loader_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/loader"
)

// list finds the name, size and stamp of every file, and does no more.
func (l *landing) list() {
	if l.fake == nil {
		l.check(filepath.Walk(l.in, func(_ string, _ fs.FileInfo, err error) error { return err }))
		return
	}
	client := s3.NewFromConfig(l.fake.Config("lister"), func(o *s3.Options) { o.UsePathStyle = true })
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: aws.String(fakeaws.Bucket), Prefix: aws.String("in/")})
	for pages.HasMorePages() {
		_, err := pages.NextPage(l.Context())
		l.check(err)
	}
}

// BenchmarkTenNewFiles loads ten new files among 200,000 that the table has, and compares that with a bare listing.
// The loaded ones are empty, which makes them quick to load and changes nothing about finding the new ones.
func BenchmarkTenNewFiles(b *testing.B) {
	const loaded = 200_000
	for _, place := range []string{"folder", "s3"} {
		b.Run(place, func(b *testing.B) {
			l := newLanding(b, nil, place == "s3")
			for i := range loaded - 1 {
				l.put(fmt.Sprintf("%03d/events-%07d.json", i/1000, i), "")
			}
			l.deliver(0)
			l.want(l.config, loader.StatusLoaded, loaded, 0)
			var listing time.Duration
			for added := 0; b.Loop(); added += 10 {
				b.StopTimer()
				for i := range 10 {
					l.deliver(added + i + 1)
				}
				start := time.Now()
				l.list()
				listing += time.Since(start)
				b.StartTimer()
				l.want(l.config, loader.StatusLoaded, 10, loaded+added)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(listing), "listings/op")
		})
	}
}
