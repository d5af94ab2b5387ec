package hive

import (
	"context"
	"time"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/journal"
	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
)

// newestVersion is that of a record which the first release would get wrong. Every other has version 1.
const newestVersion = 2

// The places of our own records, beneath a table's location.
const (
	definitionKey   = site.HiveDefinitionKey
	logFolder       = site.HiveLogFolder
	heartbeatFolder = site.HiveHeartbeatFolder
	loadIDFolder    = site.RecordsFolder + "_ids/"
)

var firstVersion = site.Versioned{Version: 1}

// versionFor returns the lowest version whose readers understand all of the definition, and would forget no input.
func versionFor(definition target.Definition, j *journal.Journal) site.Versioned {
	if definition.Remembered.IsZero() && !j.HoldsInputs() {
		return firstVersion
	}
	return site.Versioned{Version: newestVersion}
}

// repeat calls step at each interval until stop, which waits for it.
func repeat(parent context.Context, interval time.Duration, step func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for awsapi.Sleep(ctx, interval) == nil {
			// A write that is cut short may still land, after its record was removed.
			stepCtx, end := store.Outlive(ctx, interruptGrace)
			step(stepCtx)
			end()
		}
	}()
	return func() { cancel(); <-done }
}
