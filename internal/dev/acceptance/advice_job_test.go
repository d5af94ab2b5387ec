package acceptance

import (
	"testing"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// Each refusal of a job's step names the step that must come first.
func TestAdviceOnJobs(t *testing.T) {
	t.Parallel()
	for _, tableFormat := range []string{"hive", "iceberg"} {
		t.Run(tableFormat, func(t *testing.T) {
			t.Parallel()
			a := advice{}.setUp(t, tableFormat, true)
			step := func(line string) outcome {
				return a.run("", words("job "+line+" --location s3://lake/t/ --load-id backfill")...)
			}
			plan := func(flags string) outcome {
				return step("plan in.json --shards 1 --database db --table t --register glue --if-exists append --table-format " + tableFormat + " " + flags)
			}
			a.write("in.json", lines(second, `{`))

			step("infer --shard 0").says("athenaload job plan").output(2)
			plan("").output(0)
			step("infer --shard 0").says("--on-error route --rejects FILE", "job abort and plan it again").output(4)
			plan("--on-error route --rejects bad.ndjson").says("job abort").output(2)
			step("abort").output(0)
			step("commit").says("athenaload job plan").output(1)
			plan("--on-error route --rejects bad.ndjson").output(0)
			step("stage --shard 0").says("run athenaload job infer").output(1)
			step("infer --shard 0").output(0)
			step("commit").says("run athenaload job stage").output(1)
			step("stage --shard 0").output(0)
			step("commit").output(0)
			a.stored(fakeaws.Database, "t").expect(t, `[{"id":1},{"id":2}]`, 0)
		})
	}
}
