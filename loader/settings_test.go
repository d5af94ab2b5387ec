package loader

import (
	"reflect"
	"testing"
	"time"
)

// A field that is added to Config, and not passed on, would be ignored without a word.
func TestEverySettingIsPassedOn(t *testing.T) {
	settings, process := reflect.TypeOf(Config{}.settings()), reflect.TypeOf(Config{}.process())
	for field := range reflect.TypeFor[Config]().Fields() {
		var config Config
		value := reflect.ValueOf(&config).Elem().FieldByName(field.Name)
		fill(value)
		from := reflect.ValueOf(config.settings())
		if _, stored := settings.FieldByName(field.Name); !stored {
			if _, own := process.FieldByName(field.Name); !own {
				t.Fatalf("%s has no counterpart", field.Name)
			}
			from = reflect.ValueOf(config.process())
		}
		if from.FieldByName(field.Name).IsZero() != value.IsZero() {
			t.Errorf("%s is not passed on", field.Name)
		}
	}
}

// fill gives a value something other than its zero, unless it is an interface.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString("x")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(1)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.Func:
		value.Set(reflect.MakeFunc(value.Type(), nil))
	case reflect.Struct:
		if value.Type() == reflect.TypeFor[time.Time]() {
			value.Set(reflect.ValueOf(time.Now()))
		} else {
			fill(value.Field(0))
		}
	default:
	}
}
