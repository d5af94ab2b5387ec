//go:build linux

package main

import "github.com/athenaload/athenaload/internal/dev/bench/workload"

// A scenario is one conversion of NDJSON to snappy files, with the schema inferred.
type scenario struct {
	name, title string
	input       inputSpec
	partitionBy string
	piped       bool
	sortBy      string
	orc         bool
	// compacts is set if the input is first loaded as many small files, and only merging those is measured.
	compacts bool

	// The rest is for athenaload alone.
	oneCore, fromS3, toS3, iceberg bool
}

func (s scenario) String() string { return s.name }

func (s scenario) format() string {
	if s.orc {
		return "orc"
	}
	return "parquet"
}

var orders = inputSpec{workload: "orders"}

func gzippedEvents(files int) inputSpec { return inputSpec{workload: "events", gzipFiles: files} }

var comparisons = []scenario{
	{name: "orders", title: "orders", input: orders},
	{name: "events", title: "events", input: inputSpec{workload: "events"}},
	{name: "events-gzip-10000", title: "events, 10,000 gzip files", input: gzippedEvents(10_000)},
	{name: "events-gzip-100", title: "events, 100 gzip files", input: gzippedEvents(100)},
	{name: "events-gzip", title: "events, one gzip file", input: gzippedEvents(1)},
	{name: "orders-pipe", title: "orders, from a pipe", input: orders, piped: true},
	{name: "wide", title: "wide", input: inputSpec{workload: "wide"}},
	{name: "archive", title: "archive", input: inputSpec{workload: "archive", latePaths: true}},
	{name: "orders-30", title: "orders, 30 partitions", input: orders, partitionBy: workload.Key30},
	{name: "orders-5000", title: "orders, 5,000 partitions", input: orders, partitionBy: workload.Key5000},
	{name: "orders-orc", title: "orders to ORC", input: orders, orc: true},
	{name: "orders-sorted", title: "orders, sorted by customer", input: orders, sortBy: "customer_id"},
	{name: "orders-compact", title: "orders, compacting 500 files", input: orders, compacts: true},
}

// Each extra differs from plain orders in what its title says.
var extras = []scenario{
	{name: "one-core", title: "on one core", input: orders, oneCore: true},
	{name: "stdin", title: "from a pipe", input: orders, piped: true},
	{name: "late-change", title: "a type changes in the last record", input: inputSpec{workload: "orders", drift: workload.LateTypeChange}},
	{name: "late-field", title: "a new field in the last record", input: inputSpec{workload: "orders", drift: workload.LateField}},
	{name: "halfway-field", title: "a new field in every record from halfway", input: inputSpec{workload: "orders", drift: workload.HalfwayField}},
	{name: "tenfold", title: "ten times the input", input: inputSpec{workload: "orders", tenfold: true}},
	{name: "orders-50000", title: "50,000 partitions", input: orders, partitionBy: workload.Key50000},
	{name: "s3", title: "to S3 and Glue, 30 ms a request", input: orders, toS3: true},
	{name: "s3-5000", title: "to S3 and Glue, 30 ms a request, 5,000 partitions", input: orders, toS3: true, partitionBy: workload.Key5000},
	{name: "small-local", title: "events, 10,000 gzip files", input: gzippedEvents(10_000)},
	{name: "small-s3", title: "events, 10,000 gzip objects on S3, 30 ms a request", input: gzippedEvents(10_000), fromS3: true},
	{name: "iceberg", title: "as an Iceberg table", input: orders, iceberg: true},
}
