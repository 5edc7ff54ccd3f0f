<?php
function rest($time) {
    usleep($time);
    return $time;
}

function work() {
    return rest(1) + 1;
}

echo work(), "\n";
