// Package iceberg lets a load write Apache Iceberg tables, whose readers see
// each load all at once and whose rows can be replaced by key.
//
// It is apart from package loader so that a program that writes only Hive
// tables does not link the Iceberg library. Importing it also lets a load
// that names no format take an existing Iceberg table for what it is.
package iceberg

import (
	"github.com/athenaload/athenaload/internal/run"
	"github.com/athenaload/athenaload/internal/table/iceberg"
	"github.com/athenaload/athenaload/loader"
)

func init() { run.AddFormat(Format()) }

// Format returns the value of [loader.Config.TableFormat] for Iceberg tables.
func Format() loader.TableFormat {
	return &iceberg.Format{} // A pointer, so that comparing two formats cannot panic.
}
