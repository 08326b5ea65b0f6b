package nocode

import "github.com/hsasan/hsasan/internal/cabi"

// Function says where a runtime function's arguments name GPU code.
type Function struct {
	Name string
	Use  cabi.CodeUse
	Word int // the argument, which is in a register

	// Field is the offset of the code's address in the structure that the argument points to, or direct.
	Field int
}

const (
	direct = -1

	launchParams = 0  // hipLaunchParams.func
	kernelNode   = 24 // hipKernelNodeParams.func
	anyNode      = 40 // hipGraphNodeParams.kernel.func, which for another kind of node is no kernel's address
)

// Functions lists the calls that are watched. Each needs a row in the interposer's hook table,
// and the C side has a copy: run go generate ./cbridge after a change.
func Functions() []Function {
	return []Function{
		{"hipLaunchKernel", cabi.UseLaunchKernel, 0, direct},
		{"hipLaunchKernel_spt", cabi.UseLaunchKernel, 0, direct},
		{"hipLaunchCooperativeKernel", cabi.UseLaunchKernel, 0, direct},
		{"hipLaunchCooperativeKernel_spt", cabi.UseLaunchKernel, 0, direct},
		{"hipExtLaunchKernel", cabi.UseLaunchKernel, 0, direct},
		{"hipLaunchByPtr", cabi.UseLaunchKernel, 0, direct},
		{"hipLaunchKernelExC", cabi.UseLaunchKernel, 1, direct},
		{"hipLaunchCooperativeKernelMultiDevice", cabi.UseLaunchKernel, 0, launchParams},
		{"hipExtLaunchMultiKernelMultiDevice", cabi.UseLaunchKernel, 0, launchParams},
		{"hipGraphAddKernelNode", cabi.UseLaunchKernel, 4, kernelNode},
		{"hipGraphKernelNodeSetParams", cabi.UseLaunchKernel, 1, kernelNode},
		{"hipGraphExecKernelNodeSetParams", cabi.UseLaunchKernel, 2, kernelNode},
		{"hipGraphAddNode", cabi.UseLaunchKernel, 4, anyNode},

		{"hipModuleLaunchKernel", cabi.UseLaunchFunction, 0, direct},
		{"hipModuleLaunchCooperativeKernel", cabi.UseLaunchFunction, 0, direct},
		{"hipExtModuleLaunchKernel", cabi.UseLaunchFunction, 0, direct},
		{"hipHccModuleLaunchKernel", cabi.UseLaunchFunction, 0, direct},
		{"hipModuleLaunchCooperativeKernelMultiDevice", cabi.UseLaunchFunction, 0, launchParams},
		{"hipDrvLaunchKernelEx", cabi.UseLaunchFunction, 1, direct},

		{"hipModuleLoad", cabi.UseLoadFile, 1, direct},
		{"hipLibraryLoadFromFile", cabi.UseLoadFile, 1, direct},
		{"hipModuleLoadData", cabi.UseLoadImage, 1, direct},
		{"hipModuleLoadDataEx", cabi.UseLoadImage, 1, direct},
		{"hipModuleLoadFatBinary", cabi.UseLoadImage, 1, direct},
		{"hipLibraryLoadData", cabi.UseLoadImage, 1, direct},
		{"hsa_executable_load_agent_code_object", cabi.UseLoadExecutable, 2, direct},

		{"hipModuleGetFunction", cabi.UseFindFunction, 2, direct},
		{"hipLibraryGetKernel", cabi.UseFindFunction, 2, direct},
		{"hipGetFuncBySymbol", cabi.UseFindKernel, 1, direct},
	}
}
