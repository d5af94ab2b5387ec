//go:build !amd64 || purego

package jsontext

func findStops(stops, data []byte) {
	findStopsPortable(stops, data)
}
