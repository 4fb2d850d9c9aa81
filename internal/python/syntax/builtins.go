package syntax

import (
	"slices"
	"strconv"
	"strings"
)

// The list is fixed, not queried from Python, so that the result is the same on every machine.
var builtins = strings.Fields(`
	abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex
	copyright credits delattr dict dir divmod enumerate eval exec exit filter float format frozenset getattr
	globals hasattr hash help hex id input int isinstance issubclass iter len license list locals map max
	memoryview min next object oct open ord pow print property quit range repr reversed round set setattr slice
	sorted staticmethod str sum super tuple type vars zip ArithmeticError AssertionError AttributeError
	BaseException BaseExceptionGroup BlockingIOError BrokenPipeError BufferError BytesWarning ChildProcessError
	ConnectionAbortedError ConnectionError ConnectionRefusedError ConnectionResetError DeprecationWarning EOFError
	Ellipsis EncodingWarning EnvironmentError Exception ExceptionGroup FileExistsError FileNotFoundError
	FloatingPointError FutureWarning GeneratorExit IOError ImportError ImportWarning IndentationError IndexError
	InterruptedError IsADirectoryError KeyError KeyboardInterrupt LookupError MemoryError ModuleNotFoundError
	NameError NotADirectoryError NotImplemented NotImplementedError OSError OverflowError PendingDeprecationWarning
	PermissionError ProcessLookupError RecursionError ReferenceError ResourceWarning RuntimeError RuntimeWarning
	StopAsyncIteration StopIteration SyntaxError SyntaxWarning SystemError SystemExit TabError TimeoutError
	TypeError UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError UnicodeTranslateError
	UnicodeWarning UserWarning ValueError Warning ZeroDivisionError ImportCycleError PythonFinalizationError
	frozendict sentinel __loader__ __spec__ __annotations__ __build_class__ __builtins__ __class__ __debug__
	__doc__ __import__ __name__ __package__`)

// IsBuiltin reports whether every module has this name without binding it.
func IsBuiltin(name string) bool { return slices.Contains(builtins, name) }

// Quote writes text as a Python string literal. Every escape of Go's is one of Python's too.
func Quote(text string) string { return strconv.Quote(text) }

// QuoteBlock is Quote, but keeps the lines of a text that has several.
func QuoteBlock(text string) string {
	if !strings.Contains(text, "\n") {
		return Quote(text)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		quoted := Quote(line)
		lines[i] = quoted[1 : len(quoted)-1]
	}
	return `"""` + strings.Join(lines, "\n") + `"""`
}
