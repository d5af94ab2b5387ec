package athena_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

func ExampleClient_Query() {
	// Against AWS: athena.Connection{Region: "us-east-1", QueryResults: "s3://bucket/results/"}.
	connection, stop := standIn()
	defer stop()

	ctx := context.Background()
	client, err := athena.Connect(ctx, connection)
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	result, err := client.Query(ctx, athena.Query{
		SQL:      "SELECT id, coupon FROM orders WHERE customer = ? AND day >= ?",
		Database: "shop",
		Params:   []athena.Param{{Value: "O'Neill"}, {Type: "date", Value: "2024-10-01"}},
	})
	if err != nil {
		log.Print(err)
		return
	}
	for row, err := range result.Rows(ctx) {
		if err != nil {
			log.Print(err)
			return
		}
		if id, coupon := row[0], row[1]; coupon == nil {
			fmt.Println(*id, "has no coupon")
		} else {
			fmt.Println(*id, "used", *coupon)
		}
	}
	fmt.Println(result.BytesScanned, "bytes scanned")
	// Output:
	// 7 used AUTUMN
	// 9 has no coupon
	// 412 bytes scanned
}

// standIn answers in place of Athena, so that the example runs anywhere.
func standIn() (athena.Connection, func()) {
	server := fakeaws.New(fakeaws.Options{Execute: func(context.Context, fakeaws.Statement) (fakeaws.Result, error) {
		return fakeaws.Result{
			Columns:      []fakeaws.Column{{Name: "id", Type: "bigint"}, {Name: "coupon", Type: "varchar"}},
			Rows:         [][]*string{{aws.String("7"), aws.String("AUTUMN")}, {aws.String("9"), nil}},
			BytesScanned: 412,
		}, nil
	}})
	return server.Connection("example"), server.Close
}
