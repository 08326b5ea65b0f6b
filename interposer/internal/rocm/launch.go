package rocm

import "github.com/hsasan/hsasan/hsabind"

// Dim3 is dim3.
type Dim3 [3]uint32

// Volume is the product of the three sizes, or the largest number if that is larger.
func (d Dim3) Volume() uint64 {
	area := uint64(d[0]) * uint64(d[1])
	if d[2] != 0 && area > ^uint64(0)/uint64(d[2]) {
		return ^uint64(0)
	}
	return area * uint64(d[2])
}

// LaunchParams is hipLaunchParams, from hip_runtime_api.h.
type LaunchParams struct {
	Kernel      hsabind.Address
	Grid, Block Dim3
	_           hsabind.Address
	Shared      uint64
	Stream      Stream
}

// FunctionLaunchParams is hipFunctionLaunchParams.
type FunctionLaunchParams struct {
	Function hsabind.Address
	DriverLaunchConfig
	_ hsabind.Address
}

// LaunchConfig is the start of hipLaunchConfig_t.
type LaunchConfig struct {
	Grid, Block Dim3
	Shared      uint64
	Stream      Stream
}

// DriverLaunchConfig is the start of HIP_LAUNCH_CONFIG.
type DriverLaunchConfig struct {
	Grid, Block Dim3
	Shared      uint32
	Stream      Stream
}

// FuncAttributes is hipFuncAttributes.
type FuncAttributes struct {
	_                                [3]uint64
	MaxDynamicShared, MaxBlockVolume int32
	_                                [3]int32
	StaticShared                     uint64
}

// Values of hipFunction_attribute.
const (
	FuncMaxBlockVolume   = 0
	FuncStaticShared     = 1
	FuncMaxDynamicShared = 8
)

// Values of hipError_t.
const (
	ErrorOutOfMemory           hsabind.HIPError = 2
	ErrorDeinitialized         hsabind.HIPError = 4
	ErrorInvalidPitch          hsabind.HIPError = 12
	ErrorInvalidSymbol         hsabind.HIPError = 13
	ErrorInvalidDirection      hsabind.HIPError = 21
	ErrorInvalidDeviceFunction hsabind.HIPError = 98
	ErrorNoDevice              hsabind.HIPError = 100
	ErrorInvalidImage          hsabind.HIPError = 200
	ErrorNoBinaryForGPU        hsabind.HIPError = 209
	ErrorInvalidHandle         hsabind.HIPError = 400
	ErrorNotReady              hsabind.HIPError = 600
	ErrorCooperativeTooLarge   hsabind.HIPError = 720
	ErrorCaptureFirst          hsabind.HIPError = 900 // the errors of stream capture
	ErrorCaptureLast           hsabind.HIPError = 908
)
