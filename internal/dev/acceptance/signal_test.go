//go:build unix

package acceptance

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// The pipe stays open and silent in these tests, so only the signal can end the load.
func TestSignalLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	overwrite := append(slices.Clone(small), "--if-exists", "overwrite", "--on-error", "route", "--rejects", "bad.ndjson")
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run("folder/"+signal.String(), func(t *testing.T) {
			u := localUser(t)
			u.load("t", `{"a":1}`)
			before := filesBelow(t, u.home)
			p, pipe := u.startPiped("t", overwrite...)
			// Both the heartbeat and a staged file.
			feedUntil(p, pipe, "a file staged", func() bool { return len(filesBelow(t, u.home)) > len(before)+1 })

			check(t, p.cmd.Process.Signal(signal))
			p.wait().expect(130)
			equalList(t, "files", filesBelow(t, u.home), before...)
			equalList(t, "temporary files", filesBelow(t, u.temp))
			u.read("t").expect(t, `[{"a":1}]`, 0)
		})
		t.Run("s3/"+signal.String(), func(t *testing.T) {
			u, fake := cloudUser(t, fakeaws.Options{})
			u.load("t", `{"a":1}`)
			before := fake.Keys(fakeaws.Bucket, "")
			p, pipe := u.startPiped("t", overwrite...)
			feedUntil(p, pipe, "a part uploaded", partIsUploaded(fake))

			check(t, p.cmd.Process.Signal(signal))
			p.wait().expect(130)
			equalList(t, "objects", fake.Keys(fakeaws.Bucket, ""), before...)
			equal(t, "open uploads", len(fake.Uploads()), 0)
			equalList(t, "local files", append(filesBelow(t, u.temp), filesBelow(t, u.home)...))
			readCloud(t, fake, "t").expect(t, `[{"a":1}]`, 0)
		})
	}
}

func TestSignalEndsTheDrainingOfAStalledPipe(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	u.load("t", `{"a":1}`)
	p, pipe := u.startPiped("t", "--if-exists", "ignore")
	// This is more than a pipe holds, so the load is reading by the time it is written.
	_, err := pipe.WriteString(numbered(`{"a":%d}`, 0, 200_000))
	check(t, err)
	check(t, p.cmd.Process.Signal(os.Interrupt))
	p.wait().expect(130)
}

func TestSignalStopsTheQuery(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{RunningPolls: 1 << 30})
	p := u.start(nil, "query", "SELECT 1", "--query-results", fakeaws.QueryResults)
	p.await("its first poll", func() bool { return len(fake.Calls("GetQueryExecution")) > 0 })
	check(t, p.cmd.Process.Signal(os.Interrupt))
	p.wait().output(130)
	equal(t, "the query's state", fake.Queries()[0].State, "CANCELLED")
}

// Once a load is decided, a signal may only give an exit code that tells the truth about the table.
func TestSignalDuringTheDDLIsSettledByRecover(t *testing.T) {
	t.Parallel()
	u, fake := cloudUser(t, fakeaws.Options{RunningPolls: 1 << 30})
	p := u.start(nil, u.on("t", "load", u.write("in.ndjson", `{"a":1}`))...)
	p.await("its first poll", func() bool { return len(fake.Calls("GetQueryExecution")) > 0 })
	check(t, p.cmd.Process.Signal(os.Interrupt))
	o := p.wait()
	equal(t, "the query's state", fake.Queries()[0].State, "CANCELLED")

	fake.Configure(func(options *fakeaws.Options) { options.RunningPolls = 0 })
	u.run("", u.on("t", "recover")...).expect(0)
	equal(t, "open uploads", len(fake.Uploads()), 0)
	if o.exit == 130 {
		equalList(t, "tables and objects", append(fake.Tables(fakeaws.Database), readCloud(t, fake, "t").files...))
		return
	}
	o.expect(5)
	equalList(t, "tables", fake.Tables(fakeaws.Database), "t")
	readCloud(t, fake, "t").expect(t, `[{"a":1}]`, 0)
}
