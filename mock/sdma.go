package mock

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/kfd"
)

// sdma processes a copy engine's queue. Its pointers count bytes.
type sdma struct{ *queue }

// sdmaPacket holds the words of a packet.
type sdmaPacket [13]uint32

func (p *sdmaPacket) wide(i int) uint64 { return uint64(p[i]) | uint64(p[i+1])<<32 }

func (p *sdmaPacket) address(i int) compute.Address { return compute.Address(p.wide(i)) }

// sdmaOp is a packet's opcode, with its sub-opcode in the upper byte.
type sdmaOp uint16

const (
	sdmaNop       sdmaOp = 0
	sdmaCopy      sdmaOp = 1
	sdmaCopyRect  sdmaOp = 1 | 4<<8
	sdmaFence     sdmaOp = 5
	sdmaTrap      sdmaOp = 6
	sdmaPoll      sdmaOp = 8
	sdmaAtomic    sdmaOp = 10
	sdmaFill      sdmaOp = 11
	sdmaTimestamp sdmaOp = 13 | 2<<8
	sdmaCaches    sdmaOp = 17 | 1<<8 // GCR: writes caches back or invalidates them, from gfx10 on
)

// sdmaChunk bounds what is moved between looks at the page table and at whether the queue has stopped.
const sdmaChunk = 1 << 20

func (q sdma) word(i int) uint32 {
	return binary.LittleEndian.Uint32(q.ring[(q.read.Load()+4*uint64(i))&uint64(len(q.ring)-4):])
}

// fetch reads as many words as the longest packet has, but none that are still to be submitted.
func (q sdma) fetch() (p sdmaPacket) {
	for i := range min(uint64(len(p)), (q.write.Load()-q.read.Load())/4) {
		p[i] = q.word(int(i))
	}
	return p
}

func (q sdma) ready() (bool, error) {
	const pollsMemory = 1 << 31 // otherwise it is a register, to flush a cache
	if header := q.word(0); sdmaOp(header) != sdmaPoll || header&pollsMemory == 0 {
		return true, nil
	}
	p := q.fetch()
	word, err := object[atomic.Uint32](q.gpu, p.address(1), false)
	if err != nil {
		return false, err
	}
	have, want := word.Load()&p[4], p[3]
	return [8]bool{true, have < want, have <= want, have == want, have != want, have >= want, have > want}[p[0]>>28&7], nil
}

func (q sdma) execute() error {
	p := q.fetch()
	words, err := q.carryOut(&p)
	if err == nil && !q.stopped.Load() {
		q.read.Add(4 * words)
	}
	return err
}

// carryOut returns the packet's length in words.
func (q sdma) carryOut(p *sdmaPacket) (uint64, error) {
	switch op := sdmaOp(p[0]); op {
	case sdmaNop:
		return 1 + uint64(p[0]>>16&0x3fff), nil
	case sdmaPoll:
		return 6, nil
	case sdmaCaches:
		return 5, nil
	case sdmaCopy:
		return 7, q.copy(p.address(5), p.address(3), uint64(p[1]&0x3fffffff)+1)
	case sdmaCopyRect:
		return 13, q.copyRect(p)
	case sdmaFill:
		return 5, q.fill(p)
	case sdmaFence:
		defer q.device.wakeFor(p.address(1))
		return 4, update(q.gpu, p.address(1), func(word *atomic.Uint32) { word.Store(p[3]) })
	case sdmaTimestamp:
		return 3, update(q.gpu, p.address(1), func(word *atomic.Uint64) { word.Store(q.device.clock.now()) })
	case sdmaAtomic:
		const add64 = 47
		if operation := p[0] >> 25; operation != add64 {
			return 0, fmt.Errorf("unsupported SDMA atomic operation %d", operation)
		}
		defer q.device.wakeFor(p.address(1))
		return 8, update(q.gpu, p.address(1), func(word *atomic.Uint64) { word.Add(p.wide(3)) })
	case sdmaTrap:
		_ = q.device.events.Set(kfd.EventID(p[1] & 0xfffffff)) // the event may have gone with its signal
		return 2, nil
	default:
		return 0, fmt.Errorf("unsupported SDMA packet with opcode %d and sub-opcode %d", uint8(op), op>>8)
	}
}

func update[T any](g *gpu, addr compute.Address, change func(*T)) error {
	target, err := object[T](g, addr, true)
	if err == nil {
		change(target)
	}
	return err
}

func (q sdma) copy(to, from compute.Address, size uint64) error {
	q.refreshHost()
	return q.copyRun(to, from, size)
}

func (q sdma) copyRun(to, from compute.Address, size uint64) error {
	for done := uint64(0); done < size && !q.stopped.Load(); {
		source, err := q.gpu.run(from+compute.Address(done), min(size-done, sdmaChunk), false)
		if err != nil {
			return err
		}
		target, err := q.gpu.run(to+compute.Address(done), uint64(len(source)), true)
		if err != nil {
			return err
		}
		done += uint64(copy(target, source))
	}
	return nil
}

// rectFormat has the widths, in bits, of a rectangular copy's fields.
type rectFormat struct{ xy, z, pitch, slice uint }

func (q sdma) rectFormat() rectFormat {
	if q.device.target.Generation >= 12 {
		return rectFormat{xy: 16, z: 14, pitch: 16, slice: 32}
	}
	return rectFormat{xy: 14, z: 11, pitch: 19, slice: 28}
}

func lowBits(word uint32, count uint) compute.Address { return compute.Address(word) & (1<<count - 1) }

// coordinates reads x and y from a word, and z from the next.
func (f rectFormat) coordinates(words []uint32) (x, y, z compute.Address) {
	return lowBits(words[0], f.xy), lowBits(words[0]>>16, f.xy), lowBits(words[1], f.z)
}

// surface is one side of a rectangular copy.
type surface struct{ origin, row, slice compute.Address }

func (f rectFormat) surface(p *sdmaPacket, i int, element compute.Address) surface {
	pitch, slice := compute.Address(p[i+3]>>(32-f.pitch))+1, lowBits(p[i+4], f.slice)+1
	s := surface{row: pitch * element, slice: slice * element}
	x, y, z := f.coordinates(p[i+2:])
	s.origin = p.address(i) + x*element + y*s.row + z*s.slice
	return s
}

func (s surface) at(y, z compute.Address) compute.Address { return s.origin + y*s.row + z*s.slice }

func (q sdma) copyRect(p *sdmaPacket) error {
	q.refreshHost()
	format, element := q.rectFormat(), compute.Address(1)<<(p[0]>>29)
	from, to := format.surface(p, 1, element), format.surface(p, 6, element)
	lastX, lastY, lastZ := format.coordinates(p[11:])
	for z := range lastZ + 1 {
		for y := range lastY + 1 {
			if err := q.copyRun(to.at(y, z), from.at(y, z), uint64((lastX+1)*element)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill repeats a word, the only size of pattern that ROCr uses.
func (q sdma) fill(p *sdmaPacket) error {
	const wordPattern = 2
	if size := p[0] >> 30; size != wordPattern {
		return fmt.Errorf("unsupported SDMA fill with a pattern of %d bytes", 1<<size)
	}
	q.refreshHost()
	for addr, left := p.address(1)&^3, uint64(p[4]&0x3ffffc)+4; left > 0; {
		target, err := q.gpu.run(addr, left, true)
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(target, p[3])
		for filled := 4; filled < len(target); filled *= 2 {
			copy(target[filled:], target[:filled])
		}
		addr, left = addr+compute.Address(len(target)), left-uint64(len(target))
	}
	return nil
}
