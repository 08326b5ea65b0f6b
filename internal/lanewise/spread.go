package lanewise

import (
	"math"

	"github.com/hsasan/hsasan/mock/compute/alu"
)

// Spread returns the least and the greatest, over some lanes, of a lane's value less stride times its number.
func Spread(values *alu.Lanes, lanes uint64, stride uint32) (least, greatest uint32) {
	if useAVX2 {
		return spreadAVX2(values, lanes, stride)
	}
	return spreadPortable(values, lanes, stride)
}

//go:noescape
func spreadAVX2(values *alu.Lanes, lanes uint64, stride uint32) (least, greatest uint32)

func spreadPortable(values *alu.Lanes, lanes uint64, stride uint32) (least, greatest uint32) {
	least = math.MaxUint32
	for lane := range alu.EachLane(lanes) {
		value := values[lane] - stride*uint32(lane)
		least, greatest = min(least, value), max(greatest, value)
	}
	return least, greatest
}
