#compdef offcpu

_offcpu() {
	local -a subcommands options

	# @TABLES@

	if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
		_describe 'offcpu command' subcommands
	elif (($#options)); then
		shift words
		((CURRENT--))
		_arguments -s -S $options
	fi
}

_offcpu "$@"
