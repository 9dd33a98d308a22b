#compdef ddbfs

local -a candidates
candidates=(${(f)"$(${(Q)~words[1]} help --complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
if (( $#candidates )); then
  candidates=("${(@)candidates/$'\t'/:}")
  _describe ddbfs candidates
else
  compset -P 1 '--*='
  _files
fi
