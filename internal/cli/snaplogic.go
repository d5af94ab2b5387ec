package cli

import (
	"strings"

	"github.com/athenaload/athenaload/loader"
)

// The choices of SnapLogic's Athena Bulk Load Snap that we name otherwise, in lower case.
var (
	snapExecutions = map[string]loader.Execution{
		"validate & execute": loader.ValidateAndExecute,
		"execute only":       loader.Execute,
	}
	snapErrorChoices = map[string]loader.OnError{
		"stop pipeline execution":         loader.Stop,
		"discard error data and continue": loader.Discard,
		"route error data to error view":  loader.Route,
	}
)

// orLabels lets a choice be given by its label too, with spaces, hyphens or underscores between the words.
func orLabels[T ~string](v *value[T], labels map[string]T) *value[T] {
	parse, spaces := v.parse, strings.NewReplacer("-", " ", "_", " ")
	v.parse = func(text string) (T, error) {
		if chosen, ok := labels[spaces.Replace(strings.ToLower(text))]; ok {
			return chosen, nil
		}
		return parse(strings.ReplaceAll(text, " ", "-"))
	}
	return v
}

// partSize takes 5MB, the Snap's smallest part, for S3's smallest, which is 5MiB.
func partSize(target *int64) *value[int64] {
	v := size(target, 1)
	parse := v.parse
	v.parse = func(text string) (int64, error) {
		bytes, err := parse(text)
		if bytes >= 5_000_000 {
			bytes = max(bytes, 5*mib)
		}
		return bytes, err
	}
	return v
}
