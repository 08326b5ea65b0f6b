package kfd

import "unsafe"

// This file follows the event ioctls of linux/kfd_ioctl.h.

// EventType is one of KFD_IOC_EVENT_*.
type EventType uint32

// The kinds of event that the device raises.
const (
	EventSignal EventType = 0
	EventMemory EventType = 8
)

// SignalEventLimit is the number of mailboxes in the event page.
const SignalEventLimit = 4096

// CreateEventArgs is kfd_ioctl_create_event_args.
type CreateEventArgs struct {
	EventPageOffset  uint64
	EventTriggerData uint32
	EventType        EventType
	AutoReset        uint32
	NodeID           uint32
	EventID          EventID
	EventSlotIndex   uint32
}

// EventArgs is the argument for destroying, setting and resetting an event.
type EventArgs struct {
	EventID EventID
	_       uint32
}

// MemoryExceptionFailure is kfd_memory_exception_failure.
type MemoryExceptionFailure struct {
	NotPresent, ReadOnly, NoExecute, Imprecise uint32
}

// MemoryExceptionData is kfd_hsa_memory_exception_data.
type MemoryExceptionData struct {
	Failure   MemoryExceptionFailure
	VA        uint64
	GPUID     GPUID
	ErrorType uint32
}

// EventData is kfd_event_data.
type EventData struct {
	MemoryExceptionData MemoryExceptionData
	KFDEventDataExt     uint64
	EventID             EventID
	_                   uint32
}

// LastEventAge returns the member that a signal event has in place of the exception data.
func (d *EventData) LastEventAge() *uint64 { return (*uint64)(unsafe.Pointer(d)) }

// WaitResult is one of KFD_IOC_WAIT_RESULT_*.
type WaitResult uint32

// The ends of a wait.
const (
	WaitResultComplete WaitResult = iota
	WaitResultTimeout
	WaitResultFail
)

// WaitForever is the timeout that never expires.
const WaitForever = 0xffffffff

// WaitEventsArgs is kfd_ioctl_wait_events_args.
type WaitEventsArgs struct {
	EventsPtr  uintptr
	NumEvents  uint32
	WaitForAll uint32
	Timeout    uint32 // milliseconds
	WaitResult WaitResult
}
