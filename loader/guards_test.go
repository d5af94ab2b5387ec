package loader_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/table/hive"
	"github.com/athenaload/athenaload/loader"
	"github.com/athenaload/athenaload/loader/iceberg"
)

// theirTable registers a table as another tool would.
func (p *place) theirTable(database, location string) {
	p.fake.CreateDatabase(database)
	p.fake.PutTable(database, types.TableInput{Name: aws.String("theirs"), StorageDescriptor: &types.StorageDescriptor{Location: &location}})
}

// Each case starts from a table with one row, and spoils an overwrite of it. It may return the load's input.
func TestGuardsHoldForBothFormats(t *testing.T) {
	const local, remote = false, true
	for name, c := range map[string]struct {
		remote bool
		spoil  func(*place, *loader.Config) (input string)
		words  string
	}{
		"a bucket's root": {remote, func(p *place, c *loader.Config) string {
			c.Table, c.Location = "other", "s3://"+fakeaws.Bucket
			return ""
		}, "root"},
		"a directory bucket": {remote, func(p *place, c *loader.Config) string {
			c.Location = "s3://lake--usw2-az1--x-s3/t/"
			return ""
		}, "directory bucket"},
		"an input inside": {remote, func(p *place, _ *loader.Config) string {
			p.put("in.json", `{"a":2}`)
			return p.config.Location + "/in.json"
		}, "in.json"},
		"an input inside, through a link": {local, func(p *place, _ *loader.Config) string {
			p.put("in.json", `{"a":2}`)
			p.must(os.Symlink("t", p.path("link")))
			return p.path("link/in.json")
		}, "in.json"},
		"rejects inside, through a link": {local, func(p *place, c *loader.Config) string {
			p.must(os.Symlink("t", p.path("link")))
			c.IfExists, c.OnError, c.Rejects = loader.Append, loader.Route, p.path("link/bad.json")
			return ""
		}, "lies in the table's location"},
		"rejects over the input, through a link": {local, func(p *place, c *loader.Config) string {
			p.must(os.Symlink("in", p.path("link")))
			c.IfExists, c.OnError, c.Rejects = loader.Append, loader.Route, p.path("link/x.json")
			return p.write("in/x.json", `{"a":2}`)
		}, "also an input"},
		"rejects over a new file of the input's folder": {local, func(p *place, c *loader.Config) string {
			c.IfExists, c.OnlyNew, c.OnError, c.Rejects = loader.Append, true, loader.Route, p.write("in/b.json", `{"a":3}`)
			return filepath.Dir(p.write("in/a.json", `{"a":2}`))
		}, "also an input"},
		"query results inside": {remote, func(p *place, c *loader.Config) string {
			c.Connection.QueryResults = c.Location + "/results/"
			return ""
		}, "--query-results"},
		"no place for query results": {remote, func(p *place, c *loader.Config) string {
			c.Table, c.Location, c.Register, c.Connection.QueryResults = "other", c.Location+"_other", loader.RegisterAthena, ""
			return ""
		}, "--query-results"},
		"one of our tables inside": {local, func(p *place, _ *loader.Config) string {
			p.put("inner/_athenaload/_table.json", "{}")
			return ""
		}, "another table"},
		"an Iceberg table inside": {remote, func(p *place, _ *loader.Config) string {
			p.put("inner/metadata/v1.metadata.json", "{}")
			return ""
		}, "another table"},
		"a table of the database inside": {remote, func(p *place, c *loader.Config) string {
			p.theirTable(fakeaws.Database, c.Location+"/inner")
			return ""
		}, "db.theirs"},
		"a table of another database there": {remote, func(p *place, c *loader.Config) string {
			c.Table, c.Location = "other", c.Location+"_other"
			p.theirTable("finance", c.Location)
			p.fake.PutObject(fakeaws.Bucket, "t_other/part-0", []byte("PAR1 and the rest of a file"))
			return ""
		}, "finance.theirs"},
		"another table's folder": {local, func(_ *place, c *loader.Config) string {
			c.Table = "other"
			return ""
		}, "db.t"},
		"a new database, for a location that is taken": {remote, func(p *place, c *loader.Config) string {
			c.Database, c.CreateDatabase = "fresh", true
			return ""
		}, "db.t"},
		"a store that ignores conditions": {remote, func(p *place, c *loader.Config) string {
			c.Table, c.Location, c.Register = "other", c.Location+"_other", loader.RegisterNone
			p.fake.Configure(func(o *fakeaws.Options) { o.IgnoreIfNoneMatch = true })
			return ""
		}, "--single-writer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inEachFormat(t, c.remote, func(p *place) {
				mustLoad(p.T, p.config, `{"a":1}`)
				config, input := p.in(loader.Overwrite), piped(`{"a":2}`)
				config.Force = true // which lifts none of these
				if path := c.spoil(p, &config); path != "" {
					input = loader.Path(path)
				}
				before := p.state()
				_, err := loader.Load(p.Context(), config, input)
				mustFail(p.T, err, loader.ErrConfig, c.words)
				p.equal("what the refused load left", p.state(), before)
			})
		})
	}
}

func TestAnInputBesideTheLocationIsNotInsideIt(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		mustLoad(p.T, p.config, `{"a":1}`)
		_, err := loader.Load(p.Context(), p.in(loader.Overwrite), loader.Path(p.write("t_2023.json", `{"a":2}`)))
		p.must(err)
	})
}

func TestANewTableStaysOutOfAnotherTablesFolder(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		mustLoad(p.T, p.config, `{"a":1}`)
		inner := p.config
		inner.Table, inner.Location = "inner", p.path("t/inner")
		_, err := loader.Load(p.Context(), inner, piped(`{"a":2}`))
		mustFail(p.T, err, loader.ErrConfig, "lies inside the table")
		inner.Force = true
		wantWarnings(p.T, mustLoad(p.T, inner, `{"a":2}`).Warnings, "--location lies inside the table")
	})
}

func TestAStalledLoadLooksAtItsLocationAgain(t *testing.T) {
	inEachFormat(t, false, func(p *place) {
		stalled, feed := io.Pipe()
		done := make(chan error, 1)
		go func() {
			_, err := loader.Load(p.Context(), p.config, loader.Reader("stalled", stalled))
			done <- err
		}()
		_, err := io.WriteString(feed, `{"a":1}`) // returns once the load has opened the table, and reads
		p.must(err)
		rival := p.config
		rival.TableFormat = map[string]loader.TableFormat{"hive": iceberg.Format(), "iceberg": hive.Format()}[p.config.TableFormat.Name()]
		mustLoad(p.T, rival, `{"b":2}`)
		p.must(feed.Close())
		if err := <-done; err == nil {
			p.Error("two tables were loaded into one folder")
		}
	})
}
