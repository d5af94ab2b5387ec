//go:build !purego

package jsontext

import "golang.org/x/sys/cpu"

func findStops(stops, data []byte) {
	if cpu.X86.HasAVX2 {
		findStopsAVX2(&stops[0], &data[0], len(data)/64)
	} else {
		findStopsPortable(stops, data)
	}
}

// findStopsAVX2 is findStopsPortable for one or more blocks of 64 bytes.
//
//go:noescape
func findStopsAVX2(stops, data *byte, blocks int)
