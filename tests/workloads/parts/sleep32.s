# A 32-bit x86 program that sleeps for 50 ms. It needs no 32-bit C library.
	.globl	_start
_start:
	pushl	$50000000
	pushl	$0
	movl	$162, %eax	# nanosleep
	movl	%esp, %ebx
	xorl	%ecx, %ecx
	int	$0x80
	movl	$1, %eax	# exit
	xorl	%ebx, %ebx
	int	$0x80
