package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rivo/uniseg"
	"github.com/spf13/pflag"

	"github.com/athenaload/athenaload/athena"
)

// rows yields values as text, with nil for null.
type rows = iter.Seq2[[]*string, error]

func rowsOf(all [][]*string) rows {
	return func(yield func([]*string, error) bool) {
		for _, row := range all {
			if !yield(row, nil) {
				return
			}
		}
	}
}

func textRow(values ...string) []*string {
	row := make([]*string, len(values))
	for i := range values {
		row[i] = &values[i]
	}
	return row
}

func textColumns(names ...string) []athena.Column {
	columns := make([]athena.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

type outputFormat string

const (
	asTable  outputFormat = "table"
	asNDJSON outputFormat = "ndjson"
	asCSV    outputFormat = "csv"
	asRawCSV outputFormat = "raw-csv"
)

func (o *outputFormat) addFlag(flags *pflag.FlagSet) {
	flags.VarP(choice(o, asTable, asNDJSON, asCSV, asRawCSV), "output", "o", "table (default), ndjson, csv (safe in a spreadsheet) or raw-csv")
}

// printRows streams rows to stdout. A reader that has seen enough, such as head, is no failure.
func (a *app) printRows(format outputFormat, columns []athena.Column, all rows) error {
	out := bufio.NewWriter(a.Stdout)
	var err error
	switch format {
	case asNDJSON:
		err = writeNDJSON(out, columns, all)
	case asCSV, asRawCSV:
		err = writeCSV(out, columns, all, format == asRawCSV, terminalWidth(a.Stdout) > 0)
	default:
		err = writeTable(out, columns, all)
	}
	// The writer repeats its first error, which tells it from one of the rows' source.
	if flushErr := out.Flush(); errors.Is(flushErr, syscall.EPIPE) {
		return nil
	} else if err == nil {
		return flushErr
	}
	return err
}

func isNumeric(column athena.Column) bool {
	kind, _, _ := strings.Cut(column.Type, "(")
	return slices.Contains([]string{"tinyint", "smallint", "int", "integer", "bigint", "float", "real", "double", "decimal"}, kind)
}

// measuredRows is the number of rows that set a table's column widths. Later ones stream.
const measuredRows = 1000

// widestColumn keeps one long value from padding every row. Longer values are still whole.
const widestColumn = 60

func writeTable(out io.Writer, columns []athena.Column, all rows) error {
	widths := make([]int, len(columns))
	header := make([]string, len(columns))
	for i, column := range columns {
		header[i] = printable(column.Name)
	}
	held, measured := [][]string{header}, false
	flush := func() error {
		if !measured {
			rule := make([]string, len(columns))
			for i := range columns {
				for _, cells := range held {
					widths[i] = max(widths[i], min(uniseg.StringWidth(cells[i]), widestColumn))
				}
				rule[i] = strings.Repeat("-", widths[i])
			}
			held, measured = slices.Insert(held, 1, rule), true
		}
		for _, cells := range held {
			if _, err := fmt.Fprintln(out, align(cells, columns, widths)); err != nil {
				return err
			}
		}
		held = held[:0]
		return nil
	}
	for row, err := range all {
		if err != nil {
			return err
		}
		cells := slices.Repeat([]string{"NULL"}, len(columns))
		for i, value := range row {
			if value != nil {
				cells[i] = printable(*value)
			}
		}
		held = append(held, cells)
		if len(held) > measuredRows {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func align(cells []string, columns []athena.Column, widths []int) string {
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(widths[i]-uniseg.StringWidth(cell), 0))
		if isNumeric(columns[i]) {
			cells[i] = padding + cell
		} else {
			cells[i] = cell + padding
		}
	}
	return strings.TrimRight(strings.Join(cells, "  "), " ")
}

// isFormula reports whether a spreadsheet would evaluate a cell, which quotes do not prevent.
func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, " ")
	if cell == "" || !strings.Contains("=+-@\t\r\n", cell[:1]) {
		return false
	}
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil
}

// writeCSV keeps null apart from the empty string, as Athena does, which encoding/csv cannot.
func writeCSV(out io.Writer, columns []athena.Column, all rows, raw, onTerminal bool) error {
	write := func(row []*string) error {
		fields := make([]string, len(row))
		for i, value := range row {
			if value == nil {
				continue
			}
			fields[i] = *value
			if onTerminal {
				fields[i] = printable(*value)
			}
			if !raw && isFormula(*value) {
				fields[i] = "'" + fields[i]
			}
			if *value == "" || strings.ContainsAny(*value, ",\"\r\n") {
				fields[i] = `"` + strings.ReplaceAll(fields[i], `"`, `""`) + `"`
			}
		}
		_, err := fmt.Fprintln(out, strings.Join(fields, ","))
		return err
	}
	header := make([]*string, len(columns))
	for i := range columns {
		header[i] = &columns[i].Name
	}
	if err := write(header); err != nil {
		return err
	}
	for row, err := range all {
		if err == nil {
			err = write(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeNDJSON writes numbers and booleans bare, with all their digits, and everything else as text.
func writeNDJSON(out io.Writer, columns []athena.Column, all rows) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	quote := func(text string) {
		_ = encoder.Encode(text) // a string always encodes
		line.Truncate(line.Len() - 1)
	}
	keys := distinctNames(columns)
	for row, err := range all {
		if err != nil {
			return err
		}
		line.Reset()
		line.WriteByte('{')
		for i, value := range row {
			if i > 0 {
				line.WriteByte(',')
			}
			quote(keys[i])
			line.WriteByte(':')
			switch {
			case value == nil:
				line.WriteString("null")
			case (isNumeric(columns[i]) || columns[i].Type == "boolean") && json.Valid([]byte(*value)):
				line.WriteString(*value)
			default:
				quote(*value)
			}
		}
		line.WriteString("}\n")
		if _, err := (jsonWriter{out}).Write(line.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// distinctNames numbers the columns that share a name, since readers of JSON keep only one of them.
func distinctNames(columns []athena.Column) []string {
	var names []string
	for _, column := range columns {
		name := column.Name
		for n := 2; slices.Contains(names, name); n++ {
			name = fmt.Sprintf("%s_%d", column.Name, n)
		}
		names = append(names, name)
	}
	return names
}
