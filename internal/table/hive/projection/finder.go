package projection

import (
	"fmt"
	"maps"

	"github.com/athenaload/athenaload/partition"
)

// Finder returns a function that reports whether the request's current properties lead queries
// to the partition with those values, at Hive's path. It fails if that cannot be told.
func Finder(request Request) (func(values []string) bool, error) {
	request.Partitions, request.Overwrite = nil, false
	properties, err := request.extend()
	if err != nil {
		return nil, fmt.Errorf("it uses partition projection, and %w", err)
	}
	known := map[[2]string]bool{}
	return func(values []string) bool {
		for i, key := range request.Keys {
			pair := [2]string{key.Name, values[i]}
			if _, asked := known[pair]; !asked {
				own := settingsOf(properties, key)
				widened := maps.Clone(own)
				_, err := widened.cover(key, values[i:i+1], request.Now)
				known[pair] = err == nil && values[i] != partition.HiveNull && maps.Equal(own, widened)
			}
			if !known[pair] {
				return false
			}
		}
		return true
	}, nil
}
