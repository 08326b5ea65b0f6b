package mock

import (
	"fmt"
	"io/fs"

	"github.com/hsasan/hsasan/mock/internal/sysfs"
)

// The GPUs have a PCI domain of their own, so that no address of theirs is a real device's.
const pciDomain = 0x5a00

const (
	amdVendorID = 0x1002
	engineMHz   = 1000
	memoryMHz   = 1600
)

func (g *gpu) pciBus() uint64 { return uint64(1 + g.index) }

// Lookup finds a path among the driver's files in sysfs, following a last link if asked. The mode has only
// the type. The text is a file's content, a link's target, or a directory's names, a line each.
func (d *Device) Lookup(path string, follow bool) (mode fs.FileMode, text string, found bool) {
	node := d.files().Find(path, follow)
	if node == nil {
		return 0, "", false
	}
	return node.Mode(), node.Text(), true
}

// ReadFile returns the content of one of the driver's files in sysfs.
func (d *Device) ReadFile(path string) (string, bool) {
	if mode, text, found := d.Lookup(path, true); found && mode.IsRegular() {
		return text, true
	}
	return "", false
}

// makeFiles lays out the topology, which runtimes read, and the devices, which ROCm SMI and AMD SMI read as well.
func (d *Device) makeFiles() *sysfs.Node {
	const kfdDevice = "/sys/devices/virtual/kfd/kfd"
	var tree sysfs.Node
	d.addTopology(&tree)
	tree.Add("/sys/module/amdgpu", sysfs.Files{"initstate": "live", "version": "0.0.0-hsasan"})
	tree.Add("/sys/class/kfd", sysfs.Files{"kfd": sysfs.Link(kfdDevice)})
	tree.Add(kfdDevice, sysfs.Files{"proc": sysfs.Directory{}})
	for _, g := range d.gpus {
		address := fmt.Sprintf("%04x:%02x:00.0", pciDomain, g.pciBus())
		device := fmt.Sprintf("/sys/devices/pci%04x:%02x/%s", pciDomain, g.pciBus(), address)
		tree.Add(device, d.deviceFiles(g))
		tree.Add("/sys/bus/pci/devices", sysfs.Files{address: sysfs.Link(device)})
		for _, node := range []string{fmt.Sprint("card", g.index), fmt.Sprint("renderD", FirstRenderMinor+g.index)} {
			tree.Add(device+"/drm/"+node, sysfs.Files{"device": sysfs.Link(device)})
			tree.Add("/sys/class/drm", sysfs.Files{node: sysfs.Link(device + "/drm/" + node)})
		}
	}
	return &tree
}

// deviceFiles has the sensors that ROCm SMI 5 fails without. They read zero.
func (d *Device) deviceFiles(g *gpu) sysfs.Files {
	id := func(value uint64) string { return fmt.Sprintf("0x%04x", value) }
	onlyLevel := func(megahertz int) string { return fmt.Sprintf("0: %dMhz *", megahertz) }
	return sysfs.Files{
		"vendor": id(amdVendorID), "device": id(d.target.PCIID), "revision": "0x00", "class": "0x038000",
		"subsystem_vendor": id(amdVendorID), "subsystem_device": id(d.target.PCIID),
		"product_name": d.Name(), "unique_id": fmt.Sprintf("%016x", g.id), "numa_node": 0, "vbios_version": "hsasan",
		"max_link_speed": "16.0 GT/s PCIe", "max_link_width": 16, "current_link_speed": "16.0 GT/s PCIe", "current_link_width": 16,

		"hwmon/hwmon0/name": "amdgpu", "hwmon/hwmon0/in0_label": "vddgfx", "hwmon/hwmon0/temp1_label": "edge",
		"hwmon/hwmon0/temp1_input": 0, "hwmon/hwmon0/power1_average": 0, "hwmon/hwmon0/power1_cap": 0,
		"hwmon/hwmon0/pwm1": 0, "hwmon/hwmon0/pwm1_max": 255, "gpu_busy_percent": 0,

		"power_dpm_force_performance_level": "auto", "pp_dpm_sclk": onlyLevel(engineMHz), "pp_dpm_mclk": onlyLevel(memoryMHz),

		"mem_info_vram_total":     d.config.MemoryBytes,
		"mem_info_vram_used":      func() string { return fmt.Sprintln(d.usedMemory(g)) },
		"mem_info_vis_vram_total": d.visibleMemory(d.config.MemoryBytes),
		"mem_info_vis_vram_used":  func() string { return fmt.Sprintln(d.visibleMemory(d.usedMemory(g))) },
	}
}

// visibleMemory is how much of some device memory the CPU can reach.
func (d *Device) visibleMemory(bytes uint64) uint64 { return bytes * uint64(bit(d.config.LargeBAR)) }
