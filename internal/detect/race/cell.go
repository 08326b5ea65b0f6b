package race

// A turn is the time between two barriers of one workgroup. Those of a workgroup are consecutive.
type turn uint32

// siteID numbers the instructions of a dispatch that write, from 1.
type siteID uint16

// writeKind is what a write can conflict with. A byte's cell keeps the highest kind.
type writeKind uint8

const (
	signal     writeKind = iota // volatile, or an atomic that may pass a lock or a flag: it conflicts with nothing
	accumulate                  // an atomic that builds a result: it conflicts with plain stores
	sum                         // one that adds: it also conflicts with reading the results out
	plain
)

// cell is one wave's write, or 0 for none. Cells sort by workgroup, turn and wave.
type cell uint64

// A cell's fields, from its lowest bit.
const (
	siteBits  = 13
	kindBits  = 2
	phaseBits = 10 // where lane 0 would have written, modulo the most that a wave can
	waveBits  = 5
	turnBits  = 32

	kindShift = siteBits
	// syncedBit says that the wave may have waited for another of its workgroup.
	syncedBit cell = 1 << (kindShift + kindBits)
	// narrowBit says that it is an update of workgroup scope.
	narrowBit  cell = syncedBit << 1
	phaseShift      = kindShift + kindBits + 2
	waveShift       = phaseShift + phaseBits
	turnShift       = waveShift + waveBits

	maxWaves = 1 << waveBits
)

func newCell(t turn, wave int, synced bool, kind writeKind, id siteID) cell {
	return t.lowestCell() | cell(wave)<<waveShift | cell(bit(synced))*syncedBit | cell(kind)<<kindShift | cell(id)
}

func (t turn) lowestCell() cell { return cell(t) << turnShift }

// from returns the cell for consecutive lanes, of which one writes size bytes at an address.
func (c cell) from(lane int, address uint64, size uint32) cell {
	return c | cell(address-uint64(lane)*uint64(size))%(1<<phaseBits)<<phaseShift
}

// laneAt is the reverse of from, for any byte that the lanes wrote.
func (c cell) laneAt(address uint64, size uint32) (lane int, start uint64) {
	distance := uint32(address-uint64(c>>phaseShift)) % (1 << phaseBits)
	return int(distance / size), address - uint64(distance%size)
}

func (c cell) site() siteID          { return siteID(c % (1 << siteBits)) }
func (c cell) kind() writeKind       { return writeKind(c >> kindShift % (1 << kindBits)) }
func (c cell) synced() bool          { return c&syncedBit != 0 }
func (c cell) wave() int             { return int(c >> waveShift % maxWaves) }
func (c cell) turn() turn            { return turn(c >> turnShift) }
func (c cell) sameActor(d cell) bool { return c>>waveShift == d>>waveShift }
