package codeobject

import (
	"bufio"
	"compress/zlib"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// MaxDecompressedSize is the most that one compressed bundle may expand to.
const MaxDecompressedSize = 1 << 30

// compressedMagic starts a compressed bundle. A 16-bit version and method follow, then:
//
//	version 1: u32 plain size, u64 hash
//	version 2: u32 total size, u32 plain size, u64 hash
//	version 3: u64 total size, u64 plain size, u64 hash
const compressedMagic = "CCOB"

type compressionMethod uint16

const (
	methodZlib compressionMethod = 0
	methodZstd compressionMethod = 1
)

// stream locates a compressed bundle's data in its file.
type stream struct {
	method        compressionMethod
	start, length uint64
	plainSize     uint64
}

// readStream reads the header of the compressed bundle at start, which must end by end.
func readStream(file io.ReaderAt, start, end uint64) (*stream, error) {
	var raw [32]byte
	if err := readFull(window(file, start, end-start), raw[:]); err != nil {
		return nil, err
	}
	s := &stream{method: compressionMethod(le.Uint16(raw[6:]))}
	var headerSize, total uint64
	version := le.Uint16(raw[4:])
	switch version {
	case 1:
		headerSize, total, s.plainSize = 20, end-start, uint64(le.Uint32(raw[8:]))
	case 2:
		headerSize, total, s.plainSize = 24, uint64(le.Uint32(raw[8:])), uint64(le.Uint32(raw[12:]))
	case 3:
		headerSize, total, s.plainSize = 32, le.Uint64(raw[8:]), le.Uint64(raw[16:])
	default:
		return nil, fmt.Errorf("compressed format version %d is not supported", version)
	}
	switch {
	case s.method != methodZlib && s.method != methodZstd:
		return nil, fmt.Errorf("compression method %d is not supported", s.method)
	case s.plainSize > MaxDecompressedSize:
		return nil, fmt.Errorf("it expands to %d bytes, over the limit of %d", s.plainSize, MaxDecompressedSize)
	case total < headerSize || total > end-start:
		return nil, io.ErrUnexpectedEOF
	}
	s.start, s.length = start+headerSize, total-headerSize
	if version == 1 {
		return s, s.measure(file)
	}
	return s, nil
}

// open decompresses as it is read, so that a bundle's table costs little.
func (s *stream) open(file io.ReaderAt) (io.ReadCloser, error) {
	source := window(file, s.start, s.length)
	if s.method == methodZlib {
		return zlib.NewReader(source)
	}
	// The window is allocated before any data is seen, so it is held near the declared size.
	decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(max(2*s.plainSize, 8<<20)))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// measure finds the length that a version 1 header leaves out.
func (s *stream) measure(file io.ReaderAt) error {
	source := window(file, s.start, s.length)
	reader := bufio.NewReader(source)
	skip := skipZstdFrame
	if s.method == methodZlib {
		skip = s.skipZlib
	}
	if err := skip(reader); err != nil {
		return err
	}
	position, err := source.Seek(0, io.SeekCurrent)
	s.length = uint64(position) - uint64(reader.Buffered())
	return err
}

func (s *stream) skipZlib(reader *bufio.Reader) error {
	plain, err := zlib.NewReader(reader)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(plain, int64(s.plainSize)+1))
	if err == nil && uint64(size) != s.plainSize {
		return fmt.Errorf("it does not expand to the %d bytes that it declares", s.plainSize)
	}
	return err
}

// skipZstdFrame walks the block headers of RFC 8878, section 3.1.1.
func skipZstdFrame(reader *bufio.Reader) error {
	const runLengthBlock, checksumSize = 1, 4
	var frame zstd.Header
	start, _ := reader.Peek(zstd.HeaderMaxSize) // Decode notices if that is too little
	if err := frame.Decode(start); err != nil {
		return err
	}
	pending := frame.HeaderSize
	for last := false; !last; {
		if _, err := reader.Discard(pending); err != nil {
			return io.ErrUnexpectedEOF
		}
		var raw [4]byte
		if err := readFull(reader, raw[:3]); err != nil {
			return err
		}
		block := le.Uint32(raw[:])
		last, pending = block&1 != 0, int(block>>3)
		if block>>1&3 == runLengthBlock {
			pending = 1
		}
	}
	if frame.HasCheckSum {
		pending += checksumSize
	}
	if _, err := reader.Discard(pending); err != nil {
		return io.ErrUnexpectedEOF
	}
	return nil
}
