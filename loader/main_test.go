package loader_test

import (
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// Each load takes megabytes of buffers and keeps nothing, so the default would collect several times a load.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(1 << 30)
	m.Run()
}
