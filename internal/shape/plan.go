// Package shape turns the records that were read into the records that are loaded.
//
// A [Plan] is a list of steps: a source, the values of key=value folders, the drops, a jq
// program, and the source's last touches. A [Shaper] takes a chunk through one step after
// another. Each step reads lines of JSON and writes lines of JSON, and only jq builds values.
package shape

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/schema"
)

// Options say how records are shaped.
type Options struct {
	Source string
	// SourceTable is the one table whose change events are taken. If it is "", the first event's is.
	SourceTable string
	// History is set if every change event needs a place in the order of all.
	History bool
	Drop    []string
	JQ      string
	// HMACKey keys the program's function hmac.
	HMACKey string
	// Times tells which strings inference would take for times.
	Times scalar.TimeFormats
	// Fields are the columns that are fixed before any record is read.
	// A source does not turn a part into JSON text if its column is nested.
	Fields []schema.Field
	// Closed is set if any other field makes a record bad, so that a folder must not add one.
	Closed bool
}

// Plan is checked options. It serves any number of goroutines.
type Plan struct {
	options Options
	source  source
	drops   []path
	program *program
	// met says, by a drop's number, whether a record has had its field.
	met sync.Map
	// sourceTable changes at most once, from "".
	sourceTable atomic.Pointer[string]
	// farDate is set once a record has had a date that no timestamp holds.
	farDate atomic.Bool
}

// New checks the options. Its errors are fault.ErrConfig.
func New(options Options) (*Plan, error) {
	p := &Plan{options: options}
	p.sourceTable.Store(&options.SourceTable)
	if options.Source != "" {
		var known bool
		if p.source, known = sources[options.Source]; !known {
			return nil, fault.Config("--source %q is not one of: %s", options.Source, strings.Join(sourceNames(), ", "))
		}
	}
	for _, text := range options.Drop {
		drop, err := parsePath(text)
		if err != nil {
			return nil, err
		}
		p.drops = append(p.drops, drop)
	}
	if options.JQ != "" {
		var err error
		if p.program, err = compile(options.JQ, options.HMACKey); err != nil {
			return nil, fault.Config("--jq: %w", err)
		}
		if i := slices.IndexFunc(p.drops, p.program.takesValueOf); i >= 0 {
			return nil, fault.Config("--jq reads %s, but a dropped field is gone before the program runs; in the place of --drop, end the program with a del of that field "+
				"(if the table drops it already, alter --column '%[1]s TYPE' lets it reach the program again)", p.drops[i])
		}
	}
	return p, nil
}

// Changes reports whether the chunk needs shaping. A nil plan changes nothing.
func (p *Plan) Changes(c *input.Chunk) bool {
	return p != nil && (p.options.Source != "" || p.Hides() || len(c.Folders) > 0)
}

// Hides reports whether the input may hold values that must not be written or printed.
func (p *Plan) Hides() bool { return len(p.drops) > 0 || p.program != nil }

// UsesHMAC reports whether the program needs a key.
func (p *Plan) UsesHMAC() bool { return p.program != nil && p.program.usesHMAC }

// Envelope is the key of the array that the reader may take records from as it goes, or "".
func (p *Plan) Envelope() string { return p.source.envelope }
