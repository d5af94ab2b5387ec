package loader

import (
	"context"

	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/run/pipeline"
)

// LoadInChunks is Load with chunks, and portions of spilled rows, far smaller than any memory limit gives.
func LoadInChunks(ctx context.Context, config Config, chunk int, portion int64, inputs ...Input) (Result, error) {
	process := config.process()
	process.Budget = pipeline.Budget{Workers: max(config.Workers, 1), Chunk: chunk, Group: portion, Groups: 1, Portion: portion, Uploads: 32 << 20}
	session, err := run.NewSession(config.settings(), process)
	if err != nil {
		return config.refused(err)
	}
	defer session.Close()
	return resultOf(session.Load(ctx, runInputs(inputs)))
}
