# Fish completion for ustack and pstack.

function __ustack_pids
    for folder in (string match -r '^/proc/[0-9]+$' /proc/*)
        test -r $folder/comm; and read -l name <$folder/comm
        and printf '%s\t%s\n' (string replace /proc/ '' $folder) $name
    end
end

function __ustack_in_command
    set -l words (commandline -opc)
    contains -- -- $words; and string match -qr -- '^--after(=|$)' $words
end

function __ustack_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct) | string collect -a)
end

function __ustack_option
    complete -c ustack -n 'not __ustack_in_command' $argv
end

complete -c pstack -a '(__ustack_pids)'
complete -c ustack -n __ustack_in_command -f -a '(__ustack_command)'
__ustack_option -a '(__ustack_pids)'

__ustack_option -s a -l all -d 'Every process but ustack itself'
__ustack_option -s n -l name -xa '(__ustack_pids | string split -f 2 \t)' -d 'Processes by name'
__ustack_option -l command -x -d 'Processes by command line'
__ustack_option -l follow -d 'Also the processes that those wait for'
__ustack_option -l tree -d 'Also the descendants of each selected process'
__ustack_option -l cgroup -xa '(__fish_complete_directories)' -d 'Every process in a cgroup'
__ustack_option -s t -l thread -x -d 'Only these threads'
__ustack_option -l state -xa 'R S D T t Z I RD' -d 'Only threads in these states'
__ustack_option -l stop -xa 'auto each all never' -d 'Which threads to stop'
__ustack_option -l timeout -x -d 'Deadline for the whole dump'
__ustack_option -l samples -x -d 'Capture repeatedly'
__ustack_option -l interval -x -d 'Time between samples'
__ustack_option -l after -x -d 'Run a command and dump it if it takes this long'
__ustack_option -l save -rF -d 'Write a snapshot to decode later'
__ustack_option -l save-core -rF -d 'Write an ELF core'
__ustack_option -l core-mode -xa 'full mini all' -d 'What the core holds'
__ustack_option -l precopy -d 'Copy memory while the process runs'
__ustack_option -l no-spool -d 'Let the reader of a piped core set the pause'
__ustack_option -l no-lines -d 'No lines and no inlined frames'
__ustack_option -l no-runtimes -d 'Native frames only'
__ustack_option -l args -d 'Show the values of arguments'
__ustack_option -l max-frames -x -d 'Most frames to print for a stack'
__ustack_option -l no-guess -d 'End a stack where a search would be needed'
__ustack_option -l unwinder -xa 'auto libunwind libunwind-ptrace libdw' -d 'What walks the stacks'
__ustack_option -l sysroot -xa '(__fish_complete_directories)' -d 'Look for binaries here'
__ustack_option -l debug-dir -xa '(__fish_complete_directories)' -d 'Look for debug files here'
__ustack_option -l debuginfod -d 'Fetch missing files from debuginfod servers'
__ustack_option -s f -l format -xa 'gdb json raw folded flamegraph pprof' -d 'The kind of report'
__ustack_option -s o -l output -rF -d 'Write the report to a file'
__ustack_option -l brief -d 'Leave out the C library and language runtimes'
__ustack_option -l summary -d 'Print only the findings and the overview'
__ustack_option -s g -l group -d 'Print equal stacks once'
__ustack_option -s k -l kernel -d 'Kernel stacks for all threads'
__ustack_option -l no-thread-names -d 'Leave names out of thread headers'
__ustack_option -l color -xa 'auto always never' -d 'Colour the text report'
__ustack_option -l stats -d 'Report pauses and time per stage'
__ustack_option -s h -l help -d 'Print the help'
__ustack_option -s V -l version -d 'Print the version'

functions -e __ustack_option
