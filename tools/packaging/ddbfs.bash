# Completion of ddbfs for bash. When the program names no candidate, bash offers files.

_ddbfs() {
    mapfile -t COMPREPLY < <(
        "${1/#\~/$HOME}" help --complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f 1
    )
}
complete -o default -o bashdefault -F _ddbfs ddbfs
