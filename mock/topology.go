package mock

import (
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/internal/target"
	"github.com/hsasan/hsasan/mock/arena"
	"github.com/hsasan/hsasan/mock/internal/sysfs"
)

// TopologyPath is the sysfs directory that describes the CPU, as node 0, and the GPUs.
const TopologyPath = "/sys/devices/virtual/kfd/kfd/topology/"

// FirstRenderMinor numbers GPU 0's /dev/dri/renderD node. It is high, to stay clear of real graphics cards.
const FirstRenderMinor = 256 - MaxGPUs

// maxWorkgroupSize counts work-items.
const maxWorkgroupSize = 1024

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

func (d *Device) addTopology(tree *sysfs.Node) {
	tree.Add(TopologyPath, sysfs.Files{
		"generation_id":     1,
		"system_properties": properties{{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}},
	})
	for node := range d.Nodes() {
		directory := fmt.Sprint(TopologyPath, "nodes/", node)
		tree.Add(directory, sysfs.Files{"io_links": sysfs.Directory{}, "p2p_links": sysfs.Directory{}})
		if node == 0 {
			tree.Add(directory, d.cpuFiles())
		} else {
			tree.Add(directory, d.gpuFiles(d.gpus[node-1]))
		}
	}
}

func (d *Device) cpuFiles() sysfs.Files {
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system) // fails only for a bad pointer
	files := sysfs.Files{"gpu_id": 0, "name": "", "mem_banks/0/properties": bank(systemHeap, system.Totalram*uint64(system.Unit))}
	links := 0
	if d.config.LargeBAR { // HIP takes a link from the CPU to mean a large BAR
		for ; links < len(d.gpus); links++ {
			files[fmt.Sprintf("io_links/%d/properties", links)] = pcieLink(0, 1+links)
		}
	}
	files["properties"] = properties{
		{"cpu_cores_count", uint64(runtime.NumCPU())}, {"simd_count", 0}, {"mem_banks_count", 1},
		{"io_links_count", uint64(links)}, {"max_engine_clk_ccompute", 2000},
		{"gfx_target_version", 0}, {"vendor_id", 0}, {"device_id", 0}, {"domain", 0}, {"location_id", 0}, {"drm_render_minor", 0},
	}
	return files
}

// gpuFiles lists no links between GPUs: the runtime adds them through the CPU, given a large BAR.
func (d *Device) gpuFiles(g *gpu) sysfs.Files {
	heap := uint64(privateHeap)
	if d.config.LargeBAR {
		heap = publicHeap
	}
	return sysfs.Files{
		"gpu_id":                 g.id,
		"name":                   d.config.Arch,
		"properties":             func() string { return d.gpuProperties(g).String() }, // its capabilities depend on the runtime
		"mem_banks/0/properties": bank(heap, d.config.MemoryBytes),
		"caches/0/properties":    cache(g, 1, 16, 64),
		"caches/1/properties":    cache(g, 2, 8192, 128),
		"io_links/0/properties":  pcieLink(1+g.index, 0),
	}
}

func (d *Device) gpuProperties(g *gpu) properties {
	const (
		aqlDoorbells  = 2 << 12
		sramECC       = 1 << 26
		svm           = 1 << 27
		debugFirmware = 1 << 29
	)
	capability := aqlDoorbells | sramECC*bit(d.target.Has(target.SRAMECC)) | svm*bit(d.offersSVM()) | debugFirmware*bit(d.offersDebugging.Load())
	units, index := d.units, uint64(g.index)
	return properties{
		{"cpu_cores_count", 0}, {"simd_count", d.target.SIMDsPerUnit * units}, {"simd_id_base", firstSIMD(g)},
		{"mem_banks_count", 1}, {"caches_count", 2}, {"io_links_count", 1},
		{"max_waves_per_simd", d.target.WavesPerSIMD}, {"wave_front_size", uint64(d.target.WaveSize)},
		{"lds_size_in_kb", uint64(d.target.LDSBytes >> 10)},
		{"array_count", 1}, {"simd_arrays_per_engine", 1}, {"cu_per_simd_array", units}, {"simd_per_cu", d.target.SIMDsPerUnit},
		{"max_slots_scratch_cu", 32}, {"num_gws", 64}, {"num_xcc", 1}, {"num_cp_queues", 24},
		{"num_sdma_engines", 2}, {"num_sdma_queues_per_engine", 8},
		{"gfx_target_version", d.target.Version}, {"vendor_id", amdVendorID}, {"device_id", d.target.PCIID},
		{"domain", pciDomain}, {"location_id", g.pciBus() << 8}, {"hive_id", 0},
		{"drm_render_minor", FirstRenderMinor + index}, {"unique_id", uint64(g.id)},
		{"max_engine_clk_fcompute", engineMHz}, {"fw_version", d.target.Firmware}, {"sdma_fw_version", 8},
		{"capability", uint64(capability)},
	}
}

// computeUnits is small, as libraries size their grids by it. ROCr reserves 512 MiB
// of address space for each unit's scratch, so it is smaller yet when that is limited.
func computeUnits(gpus int, t *target.Target) uint64 {
	switch {
	case !arena.Cramped():
		return 8
	case gpus == 1 || t.Generation >= 10: // RDNA's come in pairs
		return 2
	default:
		return 1
	}
}

// waveSlots is how many waves a GPU holds at once, by which runtimes size their hostcall buffers.
func (d *Device) waveSlots() int { return int(d.units * d.target.SIMDsPerUnit * d.target.WavesPerSIMD) }

func firstSIMD(g *gpu) uint64 { return uint64(1+g.index) << 12 }

// The kinds of memory bank.
const (
	systemHeap = iota
	publicHeap
	privateHeap
)

func bank(heap, size uint64) properties {
	return properties{{"heap_type", heap}, {"size_in_bytes", size}, {"flags", 0}, {"width", 4096}, {"mem_clk_max", memoryMHz}}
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
		{"weight", 20}, {"min_bandwidth", 32000}, {"max_bandwidth", 32000}, {"flags", enabledWithAtomics},
	}
}
