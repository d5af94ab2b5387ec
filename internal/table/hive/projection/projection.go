// Package projection works out the table properties of Athena's partition
// projection. Athena then ignores registered partitions and silently returns
// nothing for a folder that the properties do not lead to, so every function
// here refuses unless it can show that each partition will be found.
package projection

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/partition"
	"github.com/athenaload/athenaload/schema"
)

const (
	prefix           = "projection."
	enabledProperty  = prefix + "enabled"
	templateProperty = "storage.location.template"

	// maxProjected is the most partitions that Athena scans in one query.
	maxProjected = 1_000_000
)

// Request is a load into a table that has, or is to get, partition projection.
type Request struct {
	// Location is the table's, with a final slash.
	Location string
	Keys     []partition.Key
	// Partitions holds the values of those that the load writes. If the table
	// is not yet projected, it must also hold those that it has and keeps,
	// which the caller has found to lie at Hive's paths.
	Partitions [][]partition.Value
	// Current holds the table's properties, if there is a table.
	Current map[string]string
	// Overwrite says that no old partition stays. Current settings that cannot
	// be stretched over the new ones are then replaced rather than refused.
	Overwrite bool
	// Now is what NOW means in a date range.
	Now time.Time
}

// Enabled reports whether a table is projected. Every load into one needs
// [Changes], whether or not it was asked to project.
func Enabled(properties map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(properties[enabledProperty]), "true")
}

// Changes returns the properties to set so that queries find the old partitions
// and the new, with "" for those to remove. A table without partitions is not
// projected, as a range cannot be empty. A refusal is fault.ErrConfig.
func Changes(request Request) (map[string]string, error) {
	current := request.Current
	var wanted map[string]string
	var err error
	if Enabled(current) {
		wanted, err = request.extend()
		if err != nil && request.Overwrite {
			wanted, err = request.fresh()
		}
		if err != nil {
			// Without projection, queries see only the partitions that Glue has.
			return nil, fault.Config("the table uses partition projection, and %w; or add any partitions that Glue lacks, and then set the table's property %s to false", err, enabledProperty)
		}
	} else {
		wanted, err = request.fresh()
		if err != nil {
			return nil, cannotProject(err)
		}
	}
	changes := map[string]string{}
	for name := range current {
		if isProjectionProperty(name) && wanted[name] == "" && current[name] != "" {
			changes[name] = ""
		}
	}
	for name, value := range wanted {
		if current[name] != value {
			changes[name] = value
		}
	}
	return changes, nil
}

// CheckKeys refuses keys that can never be projected, before any row is read.
// A key whose type is not yet known passes.
func CheckKeys(keys []partition.Key) error {
	if len(keys) == 0 {
		return fault.Config("--projection needs --partition-by")
	}
	for _, key := range keys {
		if key.Type.Kind == "" {
			continue
		}
		if _, err := choose(key); err != nil {
			return cannotProject(err)
		}
	}
	return nil
}

func cannotProject(reason error) error {
	return fault.Config("--projection cannot be used, as %w; or leave out --projection", reason)
}

func isProjectionProperty(property string) bool {
	return strings.HasPrefix(property, prefix) || property == templateProperty
}

// settings are one key's properties, without "projection.<key>.".
type settings map[string]string

func settingsOf(properties map[string]string, key partition.Key) settings {
	own := settings{}
	for name, value := range properties {
		if setting, ok := strings.CutPrefix(name, prefix+key.Name+"."); ok {
			own[setting] = value
		}
	}
	return own
}

// choose returns a key's settings, short of its range or values.
func choose(key partition.Key) (settings, error) {
	switch kind := key.Type.Kind; {
	case key.Transform == partition.Hour:
		return settings{"type": "date", "format": "yyyy-MM-dd-HH", "interval": "1", "interval.unit": "HOURS"}, nil
	case key.Transform == partition.Day || kind == schema.Date:
		return settings{"type": "date", "format": "yyyy-MM-dd", "interval": "1", "interval.unit": "DAYS"}, nil
	case kind == schema.Int || kind == schema.BigInt:
		return settings{"type": "integer"}, nil
	case kind == schema.String || kind == schema.Varchar:
		// Years and months are few enough to list.
		return settings{"type": "enum"}, nil
	}
	return nil, fmt.Errorf("key %s is of type %s, and only text, int, bigint and date are projected: %s", key.Name, key.Type, adviseText(key))
}

// adviseText names a new table, since the keys of one that exists cannot change type.
func adviseText(key partition.Key) string {
	return fmt.Sprintf("load into a new table with --column '%s string'", strings.Join(key.Source, "."))
}

// fresh returns the properties that cover just the request's partitions.
func (r Request) fresh() (map[string]string, error) {
	if len(r.Keys) == 0 || len(r.Partitions) == 0 {
		return map[string]string{}, nil
	}
	if strings.Contains(r.Location, "${") {
		return nil, fmt.Errorf("the ${ in %q would be taken for a key: choose another --location", r.Location)
	}
	properties := map[string]string{enabledProperty: "true", templateProperty: r.template()}
	for _, key := range r.Keys {
		chosen, err := choose(key)
		if err != nil {
			return nil, err
		}
		for name, value := range chosen {
			properties[prefix+key.Name+"."+name] = value
		}
	}
	return properties, r.cover(properties)
}

// extend returns the current properties, stretched over the request's partitions.
func (r Request) extend() (map[string]string, error) {
	properties := maps.Clone(r.Current)
	maps.DeleteFunc(properties, func(name, _ string) bool {
		// Athena fails on the settings of a key that is gone.
		return !isProjectionProperty(name) || r.Overwrite && name != enabledProperty && name != templateProperty &&
			!slices.ContainsFunc(r.Keys, func(key partition.Key) bool { return strings.HasPrefix(name, prefix+key.Name+".") })
	})
	if len(r.Keys) == 0 {
		if r.Overwrite {
			clear(properties)
		}
		return properties, nil
	}
	template, written := properties[templateProperty], r.template()
	if template != "" && location.Parse(strings.TrimSuffix(template, "/")+"/").String() != written {
		return nil, fmt.Errorf("its %s sends queries to %q while rows are written to %q: load into another table", templateProperty, template, written)
	}
	for _, key := range r.Keys {
		if _, err := choose(key); err != nil && r.Overwrite {
			return nil, err
		}
	}
	if err := r.cover(properties); err != nil {
		return nil, err
	}
	return properties, nil
}

func (r Request) template() string {
	template := r.Location
	for _, key := range r.Keys {
		template += key.Name + "=${" + key.Name + "}/"
	}
	return template
}

// cover widens each key's range or list in properties.
func (r Request) cover(properties map[string]string) error {
	projected, widened := 1.0, false
	for i, key := range r.Keys {
		values, err := r.values(i)
		if err != nil {
			return err
		}
		own := settingsOf(properties, key)
		count, err := own.cover(key, values, r.Now)
		if err != nil {
			return fmt.Errorf("key %s %w", key.Name, err)
		}
		projected *= count
		for setting, value := range own {
			name := prefix + key.Name + "." + setting
			widened = widened || properties[name] != value
			properties[name] = value
		}
	}
	if widened && projected > maxProjected {
		return fmt.Errorf("the keys' ranges would make %.0f partitions, past the %d that a query can scan: load into a new table with fewer or coarser keys in --partition-by", projected, maxProjected)
	}
	return nil
}

// values returns a key's distinct values, each of which is its own folder's name.
func (r Request) values(index int) ([]string, error) {
	key := r.Keys[index]
	if folder := partition.Path(r.Keys[index:index+1], []partition.Value{{Text: "x"}}); folder != key.Name+"=x/" {
		return nil, fmt.Errorf("the name of key %q is escaped in paths, where queries would not look: load into another table", key.Name)
	}
	distinct := map[string]bool{}
	for _, values := range r.Partitions {
		distinct[values[index].Hive()] = true
	}
	sorted := slices.Sorted(maps.Keys(distinct))
	for _, value := range sorted {
		if value == partition.HiveNull {
			return nil, fmt.Errorf("key %s is null, empty or missing in some rows, which no query would see: give each row a value", key.Name)
		}
		// A dollar sign means a group in the engine's substitution into the template.
		if strings.Contains(value, "$") || partition.Path(r.Keys[index:index+1], []partition.Value{{Text: value}}) != key.Name+"="+value+"/" {
			return nil, fmt.Errorf("key %s has the value %q, with a character that cannot stand in a projected path, so no query would see its rows: load into a new table with another key", key.Name, value)
		}
	}
	return sorted, nil
}
