package opencl

import (
	"cmp"
	"fmt"
)

// These are from the Khronos headers cl.h and cl_icd.h.

type (
	memory uintptr // cl_mem
	kernel uintptr // cl_kernel
	queue  uintptr // cl_command_queue
)

// status is cl_int, in the unsigned form that a handler returns.
type status uint32

func failure(code int32) status { return status(code) }

var (
	invalidValue  = failure(-30)
	invalidMemory = failure(-38)
)

const success status = 0

// mistakes names the statuses that a correct program does not get from a launch, copy or fill.
var mistakes = map[int32]string{
	-8: "CL_MEM_COPY_OVERLAP", -13: "CL_MISALIGNED_SUB_BUFFER_OFFSET", -30: "CL_INVALID_VALUE", -34: "CL_INVALID_CONTEXT",
	-36: "CL_INVALID_COMMAND_QUEUE", -38: "CL_INVALID_MEM_OBJECT", -45: "CL_INVALID_PROGRAM_EXECUTABLE", -48: "CL_INVALID_KERNEL",
	-52: "CL_INVALID_KERNEL_ARGS", -53: "CL_INVALID_WORK_DIMENSION", -54: "CL_INVALID_WORK_GROUP_SIZE", -55: "CL_INVALID_WORK_ITEM_SIZE",
	-56: "CL_INVALID_GLOBAL_OFFSET", -57: "CL_INVALID_EVENT_WAIT_LIST", -59: "CL_INVALID_OPERATION", -63: "CL_INVALID_GLOBAL_WORK_SIZE",
}

func (s status) isMistake() bool { return mistakes[int32(s)] != "" }
func (s status) String() string  { return cmp.Or(mistakes[int32(s)], fmt.Sprint(int32(s))) }

// What can be asked of an object.
const (
	platformVersion = 0x0901
	queueDevice     = 0x1091

	memoryType        = 0x1100
	memoryFlags       = 0x1101
	memorySize        = 0x1102
	memoryHostPointer = 0x1103
	memoryParent      = 0x1107
	memoryOffset      = 0x1108

	kernelName          = 0x1190
	argumentQualifier   = 0x1196
	kernelWorkGroupSize = 0x11b0
)

// Answers.
const (
	typeBuffer        = 0x10f0
	flagUseHostMemory = 1 << 3

	qualifierGlobal, qualifierConstant = 0x119b, 0x119d
)

// slots gives a function's place in cl_icd_dispatch.
var slots = map[string]int{
	"clGetPlatformInfo": 1, "clCreateCommandQueue": 9, "clGetCommandQueueInfo": 12,
	"clCreateBuffer": 14, "clCreateImage2D": 15, "clCreateImage3D": 16,
	"clRetainMemObject": 17, "clReleaseMemObject": 18, "clGetMemObjectInfo": 20, "clCreateKernel": 34, "clCreateKernelsInProgram": 35,
	"clSetKernelArg": 38, "clGetKernelInfo": 39, "clGetKernelWorkGroupInfo": 40,
	"clEnqueueReadBuffer": 48, "clEnqueueWriteBuffer": 49, "clEnqueueCopyBuffer": 50,
	"clEnqueueMapBuffer": 56, "clEnqueueUnmapMemObject": 58, "clEnqueueNDRangeKernel": 59, "clEnqueueTask": 60,
	"clCreateFromGLBuffer": 66, "clCreateFromGLTexture2D": 67, "clCreateFromGLTexture3D": 68, "clCreateFromGLRenderbuffer": 69,
	"clCreateSubBuffer": 82, "clSetUserEventStatus": 85,
	"clEnqueueReadBufferRect": 86, "clEnqueueWriteBufferRect": 87, "clEnqueueCopyBufferRect": 88,
	"clCreateImage": 96, "clGetKernelArgInfo": 101, "clEnqueueFillBuffer": 102, "clGetExtensionFunctionAddressForPlatform": 107,
	"clCreateFromGLTexture": 108, "clCreateCommandQueueWithProperties": 123, "clCreatePipe": 124,
	"clSVMAlloc": 126, "clSVMFree": 127, "clEnqueueSVMFree": 128, "clEnqueueSVMMemcpy": 129, "clEnqueueSVMMemFill": 130,
	"clSetKernelArgSVMPointer": 134, "clCloneKernel": 137,
	"clCreateBufferWithProperties": 146, "clCreateImageWithProperties": 147,
}

// slotsBefore3 is the length of the table of a platform older than OpenCL 3.
const slotsBefore3 = 146
