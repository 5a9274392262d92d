# Substitutes each line's text as a knob would, in a safe interpreter that has Nuke's `value root.name` and part of `file`.
# A line holds the text and the script's name, as hex. The answer is 1 if it failed, then the result.
encoding system utf-8
proc text {hex} { return [encoding convertfrom utf-8 [binary decode hex [string range $hex 1 end]]] }
proc value {knob} { return [dict get [list root.name $::script] $knob] }
proc path {question name} { return [file [dict get {dirname dirname isdirectory isdirectory} $question] $name] }

set nuke [interp create -safe]
interp alias $nuke value {} value
interp alias $nuke file {} path
while {[gets stdin line] >= 0} {
    set script [text [lindex $line 1]]
    set failed [catch {interp eval $nuke [list subst [text [lindex $line 0]]]} answer]
    puts "$failed x[binary encode hex [encoding convertto utf-8 $answer]]"
    flush stdout
}
