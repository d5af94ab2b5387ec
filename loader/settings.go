package loader

import (
	"context"
	"strings"

	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/table/target"
)

// settings returns what the config says of the load itself.
func (c Config) settings() run.Settings {
	return run.Settings{
		Database: c.Database, Table: c.Table, Location: c.Location, BaseLocation: c.BaseLocation, Warehouse: c.Warehouse, Comment: c.Comment,
		IfExists: target.Mode(c.IfExists), Key: c.Key, SequenceBy: c.SequenceBy, DeleteWhen: c.DeleteWhen, DeleteMissing: c.DeleteMissing,
		PartitionBy: c.PartitionBy, SortBy: c.SortBy, Format: c.Format, Compression: c.Compression,
		Schema: c.Schema, Columns: c.Columns, ExtraFields: string(c.ExtraFields), InferRows: c.InferRows, NullColumns: string(c.NullColumns),
		TimeFormats: c.TimeFormats, Records: c.Records, Encoding: c.Encoding,
		OnError: string(c.OnError), Rejects: c.Rejects, MaxErrors: c.MaxErrors, Execution: string(c.Execution), DryRun: c.DryRun,
		Register: target.Register(c.Register), CreateDatabase: c.CreateDatabase, Projection: c.Projection,
		AllowEmpty: c.AllowEmpty, Force: c.Force, SingleWriter: c.SingleWriter, Verify: c.Verify,
		MultipartSize: c.MultipartSize, MaxFileSize: c.MaxFileSize, MaxPartitions: c.MaxPartitions, Label: c.Label, LoadID: c.LoadID,
		OnlyNew: c.OnlyNew, OnChanged: string(c.OnChanged), Since: c.Since, Provenance: c.Provenance, MaxRewrite: c.MaxRewrite,
		Source: string(c.Source), Drop: c.Drop, JQ: c.JQ, Exclude: c.Exclude, IgnoreFolderKeys: c.IgnoreFolderKeys, RoundDecimals: c.RoundDecimals,
	}
}

// process returns the rest: the resources, the connection and the callbacks.
func (c Config) process() run.Process {
	p := run.Process{TableFormat: c.TableFormat, Connection: c.Connection, Workers: c.Workers, MemoryLimit: c.MemoryLimit, TempDir: c.TempDir, Logger: c.Logger}
	if c.OnProgress != nil {
		p.OnProgress = func(p run.Progress) {
			c.OnProgress(Progress{Phase(p.Phase), p.Bytes, p.TotalBytes, p.Rows, p.Rejected})
		}
	}
	if c.OnReject != nil {
		p.OnReject = func(bad *run.RecordError) error { return c.OnReject((*RecordError)(bad)) }
	}
	if c.OnValidated != nil {
		p.OnValidated = func(report run.Report) { c.OnValidated(newResult(report)) }
	}
	return p
}

// loadSession asks the catalog for the location only if the load is meant for a table that exists.
func (c Config) loadSession(ctx context.Context) (*run.Session, error) {
	if c.IfExists == "" || strings.EqualFold(string(c.IfExists), string(Error)) {
		return run.NewSession(c.settings(), c.process())
	}
	return run.OpenSession(ctx, c.settings(), c.process())
}

// refused is the result of a call whose settings are wrong.
func (c Config) refused(err error) (Result, error) {
	return resultOf(run.NewReport(c.settings(), c.process()), err)
}
