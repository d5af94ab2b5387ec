// Package acceptance tests the built command from the outside, as its users meet it.
//
// The plain tests load into local folders and the fake AWS, and read the files back with parquet-go.
// Those with the build tag "engine" load into MinIO and moto, and are judged by Trino, Hive and pyarrow.
package acceptance

// The tests only run the command. This import makes "go test" forget their cached results when it changes.
import _ "github.com/athenaload/athenaload/internal/cli"
