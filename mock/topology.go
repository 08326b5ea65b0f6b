package mock

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/arena"
	"github.com/hsasan/hsasan/mock/isa"
)

// TopologyPath is the sysfs directory that describes the CPU, as node 0, and the GPUs.
const TopologyPath = "/sys/devices/virtual/kfd/kfd/topology/"

// FirstRenderMinor numbers GPU 0's /dev/dri/renderD node. It is high, to stay clear of real graphics cards.
const FirstRenderMinor = 256 - MaxGPUs

const simdsPerUnit = 4

// The limits of a workgroup.
const (
	maxWorkgroupSize = 1024
	ldsBytes         = 64 << 10
)

// model is what differs between the architectures.
type model struct {
	targetVersion uint64
	pciID         uint64
	wavesPerSIMD  uint64
	firmware      uint64 // runtimes enable cooperative launch and value barriers by this
	sramECC       bool
}

func modelOf(arch isa.Arch) (model, bool) {
	m, ok := map[isa.Arch]model{
		isa.GFX900: {90000, 0x6860, 10, 0x81d4, false},
		isa.GFX906: {90006, 0x66a1, 10, 472, true},
		isa.GFX908: {90008, 0x738c, 10, 65, true},
		isa.GFX90A: {90010, 0x740f, 8, 78, true},
		isa.GFX942: {90402, 0x74a1, 8, 150, true},
	}[arch]
	return m, ok
}

// properties is the content of a sysfs file of names and numbers.
type properties []struct {
	name  string
	value uint64
}

func (p properties) String() string {
	var text strings.Builder
	for _, property := range p {
		fmt.Fprintf(&text, "%s %d\n", property.name, property.value)
	}
	return text.String()
}

// Nodes returns the number of directories in the topology's nodes directory.
func (d *Device) Nodes() int { return 1 + len(d.gpus) }

// ReadFile returns the content of one of the driver's files in sysfs.
func (d *Device) ReadFile(path string) (string, bool) {
	switch path {
	case "/sys/module/amdgpu/initstate":
		return "live\n", true
	case TopologyPath + "generation_id":
		return "1\n", true
	case TopologyPath + "system_properties":
		return properties{{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}.String(), true
	}
	rest, isNode := strings.CutPrefix(path, TopologyPath+"nodes/")
	number, name, _ := strings.Cut(rest, "/")
	node, err := strconv.Atoi(number)
	if !isNode || err != nil || node < 0 || node >= d.Nodes() {
		return "", false
	}
	var files map[string]any
	if node == 0 {
		files = d.cpuFiles()
	} else {
		files = d.gpuFiles(d.gpus[node-1])
	}
	content, ok := files[name]
	return fmt.Sprint(content), ok
}

func (d *Device) cpuFiles() map[string]any {
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system) // fails only for a bad pointer
	files := map[string]any{"gpu_id": "0\n", "mem_banks/0/properties": bank(systemHeap, system.Totalram*uint64(system.Unit))}
	links := 0
	if d.config.LargeBAR { // HIP takes a link from the CPU to mean a large BAR
		for ; links < len(d.gpus); links++ {
			files[fmt.Sprintf("io_links/%d/properties", links)] = pcieLink(0, 1+links)
		}
	}
	files["properties"] = properties{
		{"cpu_cores_count", uint64(runtime.NumCPU())}, {"simd_count", 0}, {"mem_banks_count", 1},
		{"io_links_count", uint64(links)}, {"max_engine_clk_ccompute", 2000},
	}
	return files
}

// gpuFiles lists no links between GPUs: the runtime adds them through the CPU, given a large BAR.
func (d *Device) gpuFiles(g *gpu) map[string]any {
	heap := uint64(privateHeap)
	if d.config.LargeBAR {
		heap = publicHeap
	}
	return map[string]any{
		"gpu_id":                 fmt.Sprintln(g.id),
		"properties":             d.gpuProperties(g),
		"mem_banks/0/properties": bank(heap, d.config.MemoryBytes),
		"caches/0/properties":    cache(g, 1, 16, 64),
		"caches/1/properties":    cache(g, 2, 8192, 128),
		"io_links/0/properties":  pcieLink(1+g.index, 0),
	}
}

func (d *Device) gpuProperties(g *gpu) properties {
	const (
		amdVendorID = 0x1002

		aqlDoorbells = 2 << 12
		sramECC      = 1 << 26
		svm          = 1 << 27
	)
	capability := aqlDoorbells | sramECC*bit(d.model.sramECC) | svm*bit(d.offersSVM.Load())
	units, index := d.units, uint64(g.index)
	return properties{
		{"cpu_cores_count", 0}, {"simd_count", simdsPerUnit * units}, {"simd_id_base", firstSIMD(g)},
		{"mem_banks_count", 1}, {"caches_count", 2}, {"io_links_count", 1},
		{"max_waves_per_simd", d.model.wavesPerSIMD}, {"wave_front_size", 64}, {"lds_size_in_kb", ldsBytes >> 10},
		{"array_count", 1}, {"simd_arrays_per_engine", 1}, {"cu_per_simd_array", units}, {"simd_per_cu", simdsPerUnit},
		{"max_slots_scratch_cu", 32}, {"num_gws", 64}, {"num_xcc", 1}, {"num_cp_queues", 24},
		{"num_sdma_engines", 2}, {"num_sdma_queues_per_engine", 8},
		{"gfx_target_version", d.model.targetVersion}, {"vendor_id", amdVendorID}, {"device_id", d.model.pciID},
		{"location_id", (1 + index) << 8}, {"drm_render_minor", FirstRenderMinor + index}, {"unique_id", uint64(g.id)},
		{"max_engine_clk_fcompute", 1000}, {"fw_version", d.model.firmware}, {"sdma_fw_version", 8},
		{"capability", uint64(capability)},
	}
}

// computeUnits is small, as libraries size their grids by it. ROCr reserves 512 MiB
// of address space for each unit's scratch, so it is smaller yet when that is limited.
func computeUnits(gpus int) uint64 {
	if arena.Cramped() {
		return uint64(max(1, 2/gpus))
	}
	return 8
}

// waveSlots is how many waves a GPU holds at once, by which runtimes size their hostcall buffers.
func (d *Device) waveSlots() int { return int(d.units * simdsPerUnit * d.model.wavesPerSIMD) }

func firstSIMD(g *gpu) uint64 { return uint64(1+g.index) << 12 }

// The kinds of memory bank.
const (
	systemHeap = iota
	publicHeap
	privateHeap
)

func bank(heap, size uint64) properties {
	return properties{{"heap_type", heap}, {"size_in_bytes", size}, {"flags", 0}, {"width", 4096}, {"mem_clk_max", 1600}}
}

func cache(g *gpu, level, kibibytes, line uint64) properties {
	const gpuData = 9
	return properties{
		{"processor_id_low", firstSIMD(g)}, {"level", level}, {"size", kibibytes}, {"cache_line_size", line}, {"type", gpuData},
	}
}

// pcieLink has the flags for atomics, which hostcall needs.
func pcieLink(from, to int) properties {
	const pcie, enabledWithAtomics = 2, 1
	return properties{
		{"type", pcie}, {"node_from", uint64(from)}, {"node_to", uint64(to)},
		{"weight", 20}, {"max_bandwidth", 32000}, {"flags", enabledWithAtomics},
	}
}
