// Package iceberg lets a load write Apache Iceberg tables, whose readers see
// each load all at once and whose rows can be replaced by key.
//
// It is apart from package loader so that a program that writes only Hive
// tables does not link the Iceberg library.
package iceberg

import (
	"github.com/athenaload/athenaload/internal/table/iceberg"
	"github.com/athenaload/athenaload/loader"
)

// Format returns the value of [loader.Config.TableFormat] for Iceberg tables.
func Format() loader.TableFormat {
	return &iceberg.Format{} // A pointer, so that comparing two formats cannot panic.
}
