package partition_test

import (
	"fmt"
	"log"

	"github.com/athenaload/athenaload/partition"
)

func ExampleParse() {
	keys, err := partition.Parse("dt=day(ordered_at), shipping.city")
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range keys {
		fmt.Println(key.Name, key.Transform, key.Source)
	}
	// Output:
	// dt day [ordered_at]
	// shipping_city identity [shipping city]
}
